// How each MCP host is pointed at a stand-in for its model, and run without a terminal.
//
// `files` are its settings, by their paths in the home directory. `prefix` is what it puts before a tool's name.
import { anthropic, google, openai } from './models.mjs';

export const MODEL_PORT = 8100;
const model = `http://127.0.0.1:${MODEL_PORT}`;
const key = 'not-a-key';

export const hosts = (project) => ({
  'claude-code': {
    api: anthropic,
    prefix: 'mcp__sandbridge__',
    files: {},
    env: {
      ANTHROPIC_BASE_URL: model,
      ANTHROPIC_API_KEY: key,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
      DISABLE_TELEMETRY: '1',
      DISABLE_AUTOUPDATER: '1',
    },
    command: ['claude', '-p', 'go', '--permission-mode', 'manual', '--allowedTools', 'mcp__sandbridge'],
  },

  // Codex has no approval setting here, so it goes by the tools' annotations.
  codex: {
    api: openai,
    prefix: '',
    files: {
      '.codex/config.toml': [
        'model_provider = "stand_in"',
        'check_for_update_on_startup = false',
        'analytics.enabled = false',
        '[model_providers.stand_in]',
        'name = "stand-in"',
        `base_url = "${model}/v1"`,
        'env_key = "MODEL_KEY"',
        'wire_api = "responses"',
      ].join('\n'),
    },
    env: { MODEL_KEY: key },
    command: ['codex', 'exec', '--skip-git-repo-check', '--json', 'go'],
  },

  gemini: {
    api: google,
    prefix: 'mcp_sandbridge_',
    files: {
      '.gemini/settings.json': JSON.stringify({
        security: { auth: { selectedType: 'gemini-api-key' } },
        general: { enableAutoUpdate: false },
        privacy: { usageStatisticsEnabled: false },
        mcpServers: { sandbridge: { trust: true } },
      }),
      '.gemini/trustedFolders.json': JSON.stringify({ [project]: 'TRUST_FOLDER' }),
    },
    env: { GEMINI_API_KEY: key, GOOGLE_GEMINI_BASE_URL: model },
    command: ['gemini', '-m', 'gemini-3-pro-preview', '-p', 'go'],
  },

  opencode: {
    api: anthropic,
    prefix: 'sandbridge_',
    files: {
      '.config/opencode/opencode.json': JSON.stringify({
        provider: { anthropic: { options: { baseURL: `${model}/v1`, apiKey: key } } },
      }),
    },
    env: {
      OPENCODE_DISABLE_AUTOUPDATE: '1',
      OPENCODE_DISABLE_MODELS_FETCH: '1',
      OPENCODE_DISABLE_DEFAULT_PLUGINS: '1',
    },
    command: ['opencode', 'run', '--pure', '--title', 't', '-m', 'anthropic/claude-sonnet-4-5', 'go'],
  },
});
