//! OAuth, one request at a time. The browser tests have the whole flow, with the TypeScript SDK.

use std::collections::HashMap;

use reqwest::blocking::{RequestBuilder, Response};
use reqwest::{Method, Url};
use sandbridge_tests::{Bridge, Server, assert_mentions, mock, requests};
use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use crate::configured;
use crate::mcp_stdio::legacy;
use crate::team::User;

on_both_servers!(
    a_refusal_leads_to_the_endpoints,
    a_bad_request_is_shown_and_sends_the_browser_nowhere,
    a_code_works_once_and_only_with_all_its_proof,
    tokens_are_for_mcp_alone_and_end_with_the_personal_one,
);

/// The example of RFC 7636.
const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";
const BACK: &str = "https://chat.test/back?from=sandbridge";
const STATE: &str = "\"><b> &é";

type Changes<'a> = [(&'a str, &'a str)];

struct Client {
    bridge: &'static Bridge,
    id: String,
}

fn encoded(usual: &Changes, changes: &Changes) -> String {
    let fields: HashMap<_, _> = usual.iter().chain(changes).copied().collect();
    Url::parse_with_params("form:", fields).unwrap().query().unwrap().to_owned()
}

impl Client {
    fn register(bridge: &'static Bridge) -> Self {
        let metadata = json!({"client_name": "<script>Chat</script>", "redirect_uris": [BACK], "token_endpoint_auth_method": "client_secret_post"});
        let response =
            bridge.anonymous(Method::POST, "/oauth/register").json(&metadata).send().unwrap();
        assert_eq!(response.status(), 201);
        Self {
            bridge,
            id: response.json::<Value>().unwrap()["client_id"].as_str().unwrap().to_owned(),
        }
    }

    fn page(&self, method: Method, changes: &Changes) -> RequestBuilder {
        let resource = format!("{}/mcp", self.bridge.url);
        let usual = [
            ("response_type", "code"),
            ("client_id", &self.id),
            ("redirect_uri", BACK),
            ("state", STATE),
            ("code_challenge", CHALLENGE),
            ("code_challenge_method", "S256"),
            ("resource", &resource),
            ("scope", "any"),
        ];
        self.bridge.anonymous(method, &format!("/oauth/authorize?{}", encoded(&usual, changes)))
    }

    fn sign_in(&self, token: &str, changes: &Changes) -> Response {
        self.page(Method::POST, changes).body(encoded(&[("token", token)], &[])).send().unwrap()
    }

    fn code(&self, user: &User) -> String {
        let response = self.sign_in(&format!(" {}\n", user.bridge.secret), &[]);
        let back = Url::parse(response.headers()["location"].to_str().unwrap()).unwrap();
        let mut fields: HashMap<_, _> = back.query_pairs().into_owned().collect();
        assert!(
            back.as_str().starts_with(BACK)
                && fields["state"] == STATE
                && fields["iss"] == self.bridge.url,
            "{back}"
        );
        fields.remove("code").unwrap()
    }

    fn exchange(&self, changes: &Changes) -> Value {
        let usual = [
            ("grant_type", "authorization_code"),
            ("client_id", &self.id),
            ("redirect_uri", BACK),
            ("code_verifier", VERIFIER),
        ];
        let response = self
            .bridge
            .anonymous(Method::POST, "/oauth/token")
            .body(encoded(&usual, changes))
            .send()
            .unwrap();
        assert_eq!(response.headers()["cache-control"], "no-store");
        response.json().unwrap()
    }

    fn refresh(&self, tokens: &Value) -> Value {
        self.exchange(&[
            ("grant_type", "refresh_token"),
            ("refresh_token", tokens["refresh_token"].as_str().unwrap()),
        ])
    }

    fn ping(&self, path: &str, token: &Value) -> RequestBuilder {
        self.bridge
            .anonymous(Method::POST, path)
            .bearer_auth(token.as_str().unwrap())
            .json(&legacy("ping", &json!({})))
    }
}

fn a_refusal_leads_to_the_endpoints(server: Server) {
    let bridge = configured(server);
    let get =
        |url: &str| sandbridge_tests::http().get(url).send().unwrap().json::<Value>().unwrap();
    let refusal = bridge
        .anonymous(Method::POST, "/mcp")
        .header("origin", "https://app.example")
        .send()
        .unwrap();
    assert_eq!(refusal.headers()["access-control-allow-origin"], "https://app.example");
    let resource =
        get(refusal.headers()["www-authenticate"].to_str().unwrap().split('"').nth(1).unwrap());
    assert_eq!(resource["resource"], format!("{}/mcp", bridge.url));
    let issuer = resource["authorization_servers"][0].as_str().unwrap();
    let endpoints = get(&format!("{issuer}/.well-known/oauth-authorization-server"));
    assert_eq!(
        (&endpoints["issuer"], &endpoints["code_challenge_methods_supported"]),
        (&json!(issuer), &json!(["S256"]))
    );

    for (origin, is_allowed) in [("https://app.example", true), ("https://other.example", false)] {
        let asking = bridge.anonymous(Method::OPTIONS, "/mcp").header("origin", origin);
        let answer =
            asking.header("access-control-request-headers", "authorization").send().unwrap();
        assert_eq!(
            (
                answer.status().as_u16(),
                answer.headers().contains_key("access-control-allow-origin")
            ),
            (204, is_allowed)
        );
    }
}

fn a_bad_request_is_shown_and_sends_the_browser_nowhere(server: Server) {
    let client = Client::register(configured(server));
    let user = User::of(configured(server));
    let page = client.page(Method::GET, &[]).send().unwrap();
    assert_eq!(page.headers()["x-frame-options"], "DENY");
    assert_mentions(
        page.headers()["content-security-policy"].to_str().unwrap(),
        &["frame-ancestors 'none'"],
    );
    let html = page.text().unwrap();
    assert!(
        html.contains("&lt;script&gt;Chat")
            && html.contains(">chat.test<")
            && !html.contains("<script")
            && !html.contains("<b>"),
        "{html}"
    );

    let site = mock(ResponseTemplate::new(200));
    let [plain, private] =
        ["http", "https"].map(|scheme| format!("{scheme}://{}/client.json", site.address()));
    for (change, words) in [
        (("redirect_uri", "https://chat.test/back"), "registered"),
        (("code_challenge", ""), "PKCE"),
        (("code_challenge_method", "plain"), "PKCE"),
        (("response_type", "token"), "response_type"),
        (("resource", "https://other.test/mcp"), "resource"),
        (("client_id", "made-up"), "unknown"),
        (("client_id", &plain), "public https"),
        (("client_id", &private), "public https"),
    ] {
        let refusal = client.sign_in(&user.bridge.secret, &[change]);
        assert_eq!(refusal.status(), 400, "{change:?}");
        assert_mentions(&refusal.text().unwrap(), &[words]);
    }
    assert!(requests(&site).is_empty());
    for token in ["", &client.bridge.secret, &format!("sbp_{}", "0".repeat(64))] {
        assert_eq!(client.sign_in(token, &[]).status(), 403);
    }
    assert_eq!(client.sign_in(&user.bridge.secret, &[]).status(), 303);
}

fn a_code_works_once_and_only_with_all_its_proof(server: Server) {
    let bridge = configured(server);
    let client = Client::register(bridge);
    let twin = Client::register(bridge);
    let user = User::of(bridge);
    for change in [
        ("code_verifier", CHALLENGE),
        ("redirect_uri", "https://chat.test/"),
        ("client_id", &twin.id),
    ] {
        let code = client.code(&user);
        assert_eq!(
            client.exchange(&[("code", &code), change])["error"],
            "invalid_grant",
            "{change:?}"
        );
        assert_eq!(client.exchange(&[("code", &code)])["error"], "invalid_grant");
    }
    let code = client.code(&user);
    assert_eq!(
        client.exchange(&[("code", &code), ("resource", "https://other.test/mcp")])["error"],
        "invalid_target"
    );
    let racing = std::thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(|| client.exchange(&[("code", &code)])))
            .map(|it| it.join().unwrap())
    });
    assert_eq!(
        racing.iter().filter(|answer| answer["token_type"] == "Bearer").count(),
        1,
        "{racing:?}"
    );
}

fn tokens_are_for_mcp_alone_and_end_with_the_personal_one(server: Server) {
    let bridge = configured(server);
    let client = Client::register(bridge);
    let user = User::of(bridge);
    let status = |request: RequestBuilder| request.send().unwrap().status().as_u16();
    let first = client.exchange(&[("code", &client.code(&user))]);
    assert_eq!(status(client.ping("/mcp", &first["access_token"])), 200);
    assert_eq!(status(client.ping("/exec", &first["access_token"])), 401);
    assert_eq!(status(client.ping("/mcp", &first["refresh_token"])), 401);
    assert_eq!(
        status(client.ping("/mcp", &first["access_token"]).header("host", "localhost:1")),
        401
    );
    assert_eq!(client.sign_in(first["access_token"].as_str().unwrap(), &[]).status(), 403);

    assert_eq!(Client::register(bridge).refresh(&first)["error"], "invalid_grant");
    let second = client.refresh(&first);
    assert_eq!(client.refresh(&first)["error"], "invalid_grant");
    assert_eq!(status(client.ping("/mcp", &second["access_token"])), 200);
    assert_mentions(
        bridge.client().sandbridge(&["tokens", "list"]).ok(),
        &["signed in from [\"<script>Chat"],
    );

    let session = |method| {
        bridge
            .anonymous(method, "/mcp")
            .bearer_auth(second["access_token"].as_str().unwrap())
            .header("mcp-session-id", "turn")
    };
    let cell =
        legacy("tools/call", &json!({"name": "execute_python", "arguments": {"code": "x = 42"}}));
    session(Method::POST).json(&cell).send().unwrap().text().unwrap();
    assert_eq!(status(session(Method::DELETE)), 204);
    assert_eq!(
        user.bridge.tool("execute_python", &json!({"code": "x", "sessionId": "turn"})).1["value"],
        "42"
    );

    user.revoke().ok();
    let _namesake = bridge.user(&user.name);
    assert_eq!(status(client.ping("/mcp", &second["access_token"])), 401);
    assert_eq!(client.refresh(&second)["error"], "invalid_grant");
}
