// Stand-ins for three models' APIs. Each says how to find the tools' results in a request, and how to answer one.
//
// A result is `{text, pictures}`. An answer is a list of server-sent events, which make a call or else end the turn.

const texts = (parts) => parts.map((part) => part.text ?? '').join('');
const count = (parts, type) => parts.filter((part) => part.type === type).length;
const asParts = (content) => (typeof content === 'string' ? [{ text: content }] : content);

export const anthropic = {
  results: (request) =>
    request.messages
      .flatMap((message) => asParts(message.content))
      .filter((part) => part.type === 'tool_result')
      .map((part) => asParts(part.content))
      .map((parts) => ({ text: texts(parts), pictures: count(parts, 'image') })),

  answer(call) {
    const usage = { input_tokens: 1, output_tokens: 1 };
    const [block, delta] = call
      ? [
          { type: 'tool_use', id: call.id, name: call.name, input: {} },
          { type: 'input_json_delta', partial_json: JSON.stringify(call.input) },
        ]
      : [{ type: 'text', text: '' }, { type: 'text_delta', text: 'Done.' }];
    const message = { id: `msg_${call?.id}`, type: 'message', role: 'assistant', model: 'stand-in', content: [], usage };
    return [
      { type: 'message_start', message },
      { type: 'content_block_start', index: 0, content_block: block },
      { type: 'content_block_delta', index: 0, delta },
      { type: 'content_block_stop', index: 0 },
      { type: 'message_delta', delta: { stop_reason: call ? 'tool_use' : 'end_turn' }, usage },
      { type: 'message_stop' },
    ];
  },
};

export const openai = {
  results: (request) =>
    request.input
      .filter((item) => item.type === 'function_call_output')
      .map((item) => asParts(item.output))
      .map((parts) => ({ text: texts(parts), pictures: count(parts, 'input_image') })),

  answer(call) {
    const item = call
      ? {
          type: 'function_call',
          call_id: call.id,
          namespace: 'mcp__sandbridge',
          name: call.name,
          arguments: JSON.stringify(call.input),
        }
      : { type: 'message', role: 'assistant', content: [{ type: 'output_text', text: 'Done.' }] };
    const response = { id: `resp_${call?.id}` };
    return [
      { type: 'response.created', response },
      { type: 'response.output_item.done', item },
      { type: 'response.completed', response },
    ];
  },
};

export const google = {
  results: (request) =>
    request.contents
      .filter(({ parts }) => parts.some((part) => part.functionResponse))
      .map(({ parts }) => {
        const { response, parts: media = [] } = parts.find((part) => part.functionResponse).functionResponse;
        const pictures = [...parts, ...media].filter((part) => part.inlineData).length;
        return { text: response.output ?? response.error, pictures };
      }),

  answer(call) {
    const part = call ? { functionCall: { name: call.name, args: call.input } } : { text: 'Done.' };
    return [{ candidates: [{ content: { role: 'model', parts: [part] }, finishReason: 'STOP' }] }];
  },
};
