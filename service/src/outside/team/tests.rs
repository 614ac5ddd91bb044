//! Two processes and one roster, on a simulated clock.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::join_all;
use sandbridge_protocol::{Failure, User};
use tokio::time::{Instant, sleep};

use super::*;
use crate::fake::{Fake, saying, simulate};
use crate::platform::Runtime;

const HOP: Duration = Duration::from_millis(30);
const MINUTE: Duration = Duration::from_mins(1);

/// A roster in memory, which can be made to fail.
#[derive(Default)]
struct Memory {
    rows: RefCell<BTreeMap<User, String>>,
    commands_sent: Cell<usize>,
    is_down: Cell<bool>,
}

impl Roster for Memory {
    fn members(&self) -> io::Result<Vec<Member>> {
        if self.is_down.get() {
            return Err(io::Error::other("it is down"));
        }
        self.rows.borrow().values().map(|row| Ok(serde_json::from_str(row)?)).collect()
    }

    fn put(&self, member: &Member) -> io::Result<()> {
        self.rows.borrow_mut().insert(member.user.without_id(), serde_json::to_string(member)?);
        Ok(())
    }

    fn remove(&self, user: &User) -> io::Result<()> {
        self.rows.borrow_mut().remove(user);
        Ok(())
    }
}

/// Two processes, `here` and `there`, that share a roster with one member.
struct Trial {
    roster: Rc<Memory>,
    here: Team,
    there: Team,
    token: Credential,
}

struct Tokens {
    access: String,
    refresh: String,
}

impl Trial {
    async fn new() -> Self {
        let roster = Rc::new(Memory::default());
        let clock = Fake::new(saying(Vec::new()));
        let [here, there] = [(); 2].map(|()| {
            let roster = Rc::clone(&roster);
            let runtime = Rc::clone(&clock);
            let courier = Rc::new(move |command: RosterCommand| {
                roster.commands_sent.update(|count| count + 1);
                let answer = command.decide(&*roster, runtime.now());
                sleep(HOP).map(|()| answer).boxed_local()
            });
            Team { roster_cache: Rc::default(), courier, runtime: clock.clone() }
        });
        let token = Credential::new(Kind::Personal);
        let add = RosterCommand::Add { name: "ann".parse().unwrap(), token: token.digest.clone() };
        there.ask_roster(add).await.unwrap();
        Self { roster, here, there, token }
    }

    async fn admits(&self, kind: Kind, token: &str) -> bool {
        self.here.holder(kind, token).await.unwrap().is_some()
    }

    async fn sign_in(&self) -> String {
        let code = Credential::new(Kind::Code);
        let command = RosterCommand::SignIn {
            token: self.token.digest.clone(),
            client_id: Digest::of("client"),
            client_name: "Client".to_owned(),
            resource: "resource".to_owned(),
            code: code.digest,
            proof: Proof { challenge: Digest::of("verifier"), redirect_uri: None },
        };
        self.there.ask_roster(command).await.unwrap();
        code.text
    }

    async fn exchange(&self, pass: &str, verifier: &str) -> Result<Tokens, Failure> {
        let [access, refresh] = [Kind::Access, Kind::Refresh].map(Credential::new);
        let exchange = Exchange {
            pass: Digest::of(pass),
            client_id: Digest::of("client"),
            proof: Some(Proof { challenge: Digest::of(verifier), redirect_uri: None }),
            access: access.digest,
            refresh: refresh.digest,
        };
        self.there.ask_roster(RosterCommand::Exchange(exchange)).await?;
        Ok(Tokens { access: access.text, refresh: refresh.text })
    }
}

#[test]
fn a_token_in_use_is_checked_without_waiting_and_works_nowhere_once_revoked() {
    simulate(async {
        let trial = Trial::new().await;
        assert!(trial.admits(Kind::Personal, &trial.token.text).await);
        for _ in 0..100 {
            sleep(Duration::from_millis(900)).await;
            let began = Instant::now();
            assert!(trial.admits(Kind::Personal, &trial.token.text).await);
            assert_eq!(began.elapsed(), Duration::ZERO);
        }
        trial.there.ask_roster(RosterCommand::Revoke("ann".parse().unwrap())).await.unwrap();
        assert!(trial.there.holder(Kind::Personal, &trial.token.text).await.unwrap().is_none());
        trial.there.wait_until_known().await;
        assert!(!trial.admits(Kind::Personal, &trial.token.text).await);
    });
}

#[test]
fn rotating_keeps_the_user_and_ends_all_that_came_of_the_old_token() {
    simulate(async {
        let trial = Trial::new().await;
        let token = Credential::new(Kind::Personal);
        let identity = async |token: &str| {
            trial.here.holder(Kind::Personal, token).await.unwrap().unwrap().identity
        };
        let signed_in = trial.exchange(&trial.sign_in().await, "verifier").await.unwrap();
        let before = identity(&trial.token.text).await;
        trial
            .there
            .ask_roster(RosterCommand::Rotate { name: "ann".parse().unwrap(), token: token.digest })
            .await
            .unwrap();
        trial.there.wait_until_known().await;

        let after = identity(&token.text).await;
        assert_eq!(after.user, before.user);
        assert!(
            trial.here.is_current(&after).await.unwrap()
                && !trial.here.is_current(&before).await.unwrap()
        );
        assert!(!trial.admits(Kind::Personal, &trial.token.text).await);
        assert!(!trial.admits(Kind::Access, &signed_in.access).await);
    });
}

#[test]
fn a_roster_that_is_down_admits_nobody_for_long() {
    simulate(async {
        let trial = Trial::new().await;
        assert!(trial.admits(Kind::Personal, &trial.token.text).await);
        trial.roster.is_down.set(true);
        sleep(MINUTE).await;
        let answer = trial.here.holder(Kind::Personal, &trial.token.text).await;
        assert!(answer.is_err_and(|failure| failure.kind.never_started()));
    });
}

#[test]
fn a_flood_of_wrong_tokens_asks_little_and_keeps_no_new_one_out() {
    simulate(async {
        let trial = Rc::new(Trial::new().await);
        let guess = |index| {
            let trial = Rc::clone(&trial);
            async move {
                sleep(Duration::from_millis(index)).await;
                trial.admits(Kind::Personal, &Credential::new(Kind::Personal).text).await
            }
        };
        let newcomer = async {
            sleep(Duration::from_millis(500)).await;
            trial.admits(Kind::Code, &trial.sign_in().await).await
        };
        let (guesses, is_admitted) = tokio::join!(join_all((0..1000).map(guess)), newcomer);
        assert!(is_admitted && !guesses.contains(&true));
        assert!(trial.roster.commands_sent.get() <= 8, "{}", trial.roster.commands_sent.get());
    });
}

#[test]
fn passes_expire_and_a_copy_that_is_used_late_ends_its_grant() {
    simulate(async {
        let trial = Trial::new().await;
        let late = trial.sign_in().await;
        sleep(3 * MINUTE).await;
        assert!(trial.exchange(&late, "verifier").await.is_err());

        let first = trial.exchange(&trial.sign_in().await, "verifier").await.unwrap();
        assert!(trial.admits(Kind::Access, &first.access).await);
        sleep(ACCESS_LIFE).await;
        assert!(!trial.admits(Kind::Access, &first.access).await);

        let second = trial.exchange(&first.refresh, "").await.unwrap();
        assert!(trial.exchange(&first.refresh, "").await.is_err());
        sleep(2 * MINUTE).await;
        assert!(trial.admits(Kind::Access, &second.access).await);
        assert!(trial.exchange(&first.refresh, "").await.is_err());
        assert!(trial.exchange(&second.refresh, "").await.is_err());
        sleep(MINUTE).await;
        assert!(!trial.admits(Kind::Access, &second.access).await);
    });
}

#[test]
fn a_members_record_is_bounded() {
    simulate(async {
        let trial = Trial::new().await;
        for _ in 0..30 {
            let mut pass = trial.sign_in().await;
            for _ in 0..10 {
                pass = trial.exchange(&pass, "verifier").await.unwrap().refresh;
            }
        }
        assert!(trial.roster.rows.borrow().values().all(|row| row.len() < 20_000));
    });
}

#[test]
fn a_record_of_format_1_is_read() {
    let stored = r#"{"name": "ann", "token": "t", "addedAt": 1, "grants": [{"clientId": "c", "clientName": "Chat",
        "resource": "r", "passes": [{"digest": "d", "expiresAt": 2, "proof": {"challenge": "x", "redirectUri": "u"},
        "spentAt": 1}, {"digest": "e", "expiresAt": 2, "proof": null, "spentAt": null}]}]}"#;
    let listed = serde_json::from_str::<Member>(stored).unwrap().listed();
    assert_eq!(
        (listed.name.name(), listed.added_at, &listed.clients[..]),
        (Some("ann"), 1, &["Chat".to_owned()][..])
    );
}
