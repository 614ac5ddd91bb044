//! `multiprocessing` in cells: a worker has the variables as they are when it starts, or fails.

use sandbridge_tests::{Session, target};

const METHODS: [&str; 2] = ["spawn", "forkserver"];

/// A cell that calls `function` in a new worker.
fn in_worker(method: &str, function: &str) -> String {
    format!(
        "import multiprocessing\nwith multiprocessing.get_context('{method}').Pool(1) as pool: got = pool.apply({function})\ngot"
    )
}

#[test]
fn a_worker_never_sees_an_old_value() {
    let session = Session::start();
    session.py("n = 1; seen = [1]; gone = 1\nclass Config: k = 1\ndef default(was=n): return was\ndef f(): return 0").ok();
    session.py("n = int('5'); seen.append(2); alias = seen; Config.k += 1; del gone").ok();
    session.py("if n:\n    def f(): return n, seen, alias is seen, Config.k, default(), 'gone' in globals()").ok();
    for method in METHODS {
        assert_eq!(
            session.py(&in_worker(method, "f")).value(),
            Some("(5, [1, 2], True, 2, 1, False)")
        );
    }
    session.py("n += 1").ok();
    assert_eq!(session.py(&(in_worker("forkserver", "f") + "[0]")).value(), Some("6"));
}

#[test]
fn what_a_worker_cannot_have_is_an_error_and_not_a_hang() {
    let session = Session::start();
    session.py("lazy = 1").ok();
    let definitions = "lazy = (n for n in [1])
def uses(): return lazy
def holds(it=lazy): return it
def fine(): return 3";
    session.py(definitions).ok();
    session.py(&in_worker("spawn", "uses")).failed(&["NameError", "lazy"]).quiet();
    session.py(&in_worker("spawn", "holds")).failed(&["'holds'", "cannot pickle"]).quiet();
    assert_eq!(session.py(&in_worker("spawn", "fine")).value(), Some("3"));
}

const DEFINITIONS: &str = "
import abc, collections, contextlib, dataclasses, enum, functools, os, sys, threading, typing, xml.dom.minidom
from os import environ
from sys import stderr
T = typing.TypeVar('T')
Pair = collections.namedtuple('Pair', 'a b')
class Row(typing.NamedTuple): n: int = 4
class Options(typing.TypedDict): n: int
class Colour(enum.Enum):
    RED = 1
    def shout(self): return self.name + '!'
class Bits(enum.IntFlag): A = 1; B = 2
class Shape(abc.ABC, typing.Generic[T]):
    kinds = []
    def __init_subclass__(cls): Shape.kinds.append(cls.__name__)
    @abc.abstractmethod
    def area(self): return 0
@dataclasses.dataclass(frozen=True)
class Square(Shape[int]):
    side: int
    tags: list = dataclasses.field(default_factory=list)
    def area(self): return super().area() + self.side ** 2
    @functools.cached_property
    def edge(self): return 4 * self.side
    @classmethod
    def unit(cls): return cls(1)
class Slim:
    __slots__ = ('x',)
    twice = property(lambda self: 2 * self.x)
class Mine(Exception):
    lock = threading.Lock()
    def __init__(self, a, b): super().__init__(a + b)
mine = Mine(1, 2)
@functools.lru_cache
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
@functools.singledispatch
def kind(it): return 'any'
kind.register(int, lambda it: 'int')
@contextlib.contextmanager
def held(): yield 'held'
def counter():
    count = 0
    def bump():
        nonlocal count
        count += 1
        return count
    return bump, lambda: count
bump, peek = counter(); bump()
slim = Slim(); slim.x = 4; square = Square(3)
def everything():
    with held() as word:
        return [Pair(1, 2), Row(), Options(n=1), Colour(1), Colour.RED.shout(), Bits.A | Bits.B, Shape.kinds, square,
            square.area(), square.edge, dataclasses.asdict(Square.unit()), isinstance(square, Shape), slim.twice,
            fib(20), kind(1), kind(''), word, bump() - peek(), repr(mine), environ is os.environ,
            stderr is sys.stderr, xml.dom.minidom.Node.TEXT_NODE]
";

#[test]
fn every_kind_of_definition_reaches_a_worker() {
    let session = Session::start();
    session.py(DEFINITIONS).ok();
    let reply = session.py(&(in_worker("spawn", "everything") + " == everything() or got"));
    assert_eq!((reply.value(), reply.text("stderr")), (Some("True"), ""));
}

#[test]
fn workers_draw_different_random_numbers() {
    let session = Session::start();
    session.py("from random import random\ndef draw(): return random()").ok();
    let [first, second] = [(); 2].map(|()| session.py(&in_worker("spawn", "draw")));
    assert_ne!(first.value(), second.value());
}

#[test]
fn the_default_pool_works_and_its_method_can_be_chosen() {
    let session = Session::start();
    let pool = "import concurrent.futures, multiprocessing, os
n = int('2')
def f(x): return x * n
with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context()) as pool:
    print(list(pool.map(f, [1, 2])), pool.submit(os.system, 'exit 0').result(), multiprocessing.get_start_method())";
    let usual =
        if cfg!(target_os = "macos") && !target().has_own_filesystem() { "spawn" } else { "fork" };
    assert_eq!(session.py(pool).ok(), format!("[2, 4] 0 {usual}\n"));
    let chosen =
        format!("import multiprocessing; multiprocessing.set_start_method('spawn')\n{pool}");
    assert_eq!(session.neighbour().py(&chosen).ok(), "[2, 4] 0 spawn\n");
}
