import os
import py_compile

from tickover.testing.waiting import wait_until
from tickover_workers.process.exits import Raised, Returned, TimedOut

WHERE = "import os\nPID = os.getpid()\ndef preloaded(payload, channel): return PID != os.getpid()\n"


def test_a_bad_module_harms_only_the_runs_that_use_it(tmp_path, make_server):
    sources = {
        "raises": "x = 1\n1 / 0",
        "dies": "import os; os._exit(1)",
        "threaded": "import threading, time\nthreading.Thread(target=time.sleep, args=[600]).start()\n"
        + WHERE,
        "connected": "import socket\nheld = socket.socketpair()\n" + WHERE,
        "good": WHERE,
    }
    for name, source in sources.items():
        (tmp_path / f"{name}.py").write_text(source)
    server = make_server(tmp_path, modules=["absent", *sources])
    wait_until(lambda: server.run("good:preloaded") == Returned(True))
    assert server.run("threaded:preloaded") == server.run("connected:preloaded") == Returned(False)
    assert "ZeroDivisionError" in (message := server.run("raises:x").message)
    assert "raises.py, line 2" in message
    assert "status 1" in server.run("dies:x").message
    assert "no module 'absent'" in server.run("absent:x").message
    assert "Did you mean 'preloaded'?" in server.run("good:preloded").message


def test_a_module_that_hangs_holds_up_only_its_own_runs_and_only_while_it_hangs(tmp_path, make_server):
    (tmp_path / "slow.py").write_text("import os, time\nwhile not os.path.exists('go'): time.sleep(0.05)")
    (tmp_path / "good.py").write_text(WHERE)
    server = make_server(tmp_path, modules=["slow", "good"])
    assert server.run("good:preloaded") == Returned(False)
    assert server.run("slow:x", timeout=0.2) == TimedOut()
    (tmp_path / "go").touch()
    wait_until(lambda: server.run("good:preloaded") == Returned(True))


def test_a_new_server_sees_an_edit_that_keeps_size_and_time(tmp_path, make_server):
    (tmp_path / "shop").mkdir()
    source = tmp_path / "shop" / "prices.py"
    for price in (1, 2):
        source.write_text(f"def price(payload, channel): return {price}")
        os.utime(source, (1e9, 1e9))
        if price == 1:
            py_compile.compile(str(source))
        assert make_server(tmp_path, modules=["shop.prices"]).run("shop.prices:price") == Returned(price)


def test_grants_reach_the_modules_that_a_module_imports(tmp_path, make_server):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop" / "settings.py").write_text("import os\nTOKEN = os.environ.get('TOKEN')")
    (tmp_path / "tools.py").write_text("from shop import settings\ndef token(*_): return settings.TOKEN")
    (tmp_path / "strict.py").write_text("import os\nTOKEN = os.environ['TOKEN']\ndef token(*_): return TOKEN")
    server = make_server(tmp_path, modules=["tools", "strict"])
    for module in ("tools", "strict"):
        assert server.run(f"{module}:token", env={"TOKEN": "t"}) == Returned("t")
    assert server.run("tools:token") == Returned(None)
    assert isinstance(server.run("strict:token"), Raised)


def test_the_folder_cannot_hide_the_standard_library(tmp_path, make_server):
    (tmp_path / "colorsys.py").write_text("raise SystemExit")
    (tmp_path / "tools.py").write_text("import colorsys\ndef fine(*_): return True")
    assert make_server(tmp_path).run("tools:fine") == Returned(True)
