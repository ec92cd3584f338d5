# Adds a plugin to pytest's configuration, before any of the project's code is loaded.
import os
import sys

RANKS = {"passed": 0, "skipped": 1, "failed": 2}
RUNS_NO_TEST = {"--version", "-V", "--help", "-h", "--collect-only", "--co", "--fixtures"}


def message_of(report):
    crash = getattr(report.longrepr, "reprcrash", None)
    return crash.message if crash else str(report.longrepr).strip().split("\n")[-1]


class Plugin:
    def __init__(self, config):
        self.config, self.journal = config, Journal(RESULTS)
        self.running, self.awaited, self.is_whole, self.is_stopped = {}, set(), False, False
        self.items = {}
        config.add_cleanup(lambda: self.journal.close(self.is_whole))

    def write(self, report, status, **more):
        file, separator, rest = report.nodeid.partition("::")
        file = os.path.normpath(os.path.join(str(self.config.rootdir), file))
        row = dict(id=file + separator + rest, name=rest.partition("[")[0], status=status, **more)
        row["message"] = message_of(report)[:4000] if status == "failed" else None
        item = self.items.get(report.nodeid)
        if hasattr(item, "dtest"):
            self.journal.write_doctest(item.dtest, **row)
        else:
            self.journal.write(file=None if self.may_be_of_code(file, item) else file, **row)

    def may_be_of_code(self, file, item):
        """Doctests, and the items of linters' plugins, are in files that are not tests."""
        if item is None:
            return getattr(self.config.option, "doctestmodules", False)
        return file.endswith(".py") and not hasattr(item, "function")

    def pytest_collectreport(self, report):
        if not report.passed:
            self.write(report, report.outcome, is_file=True)

    def pytest_collection_finish(self, session):
        self.items = {item.nodeid: item for item in session.items}
        self.awaited = set(self.items)

    def pytest_runtest_logreport(self, report):
        status = "skipped" if hasattr(report, "wasxfail") and not report.failed else report.outcome
        is_subtest = hasattr(report, "context")
        if status == "failed" or status in RANKS and not is_subtest:
            if status != "passed" or report.when == "call":
                worst = self.running.get(report.nodeid)
                if not worst or RANKS[status] > RANKS[worst[1]]:
                    self.running[report.nodeid] = report, status
        if report.when == "teardown" and report.nodeid in self.running:
            self.awaited.discard(report.nodeid)
            self.write(*self.running.pop(report.nodeid))

    def pytest_keyboard_interrupt(self):
        self.is_stopped = True

    def pytest_internalerror(self):
        self.is_stopped = True

    def pytest_sessionfinish(self):
        for unfinished in self.running.values():
            self.write(*unfinished)
        self.is_whole = not (self.is_stopped or self.awaited)


def get_config(*arguments, **options):
    config = real_get_config(*arguments, **options)
    if not Journal.is_open and RUNS_NO_TEST.isdisjoint(map(str, config.invocation_params.args)):
        # pytest has a cache of its own for the bytecode of tests.
        sys.modules["_pytest.assertion.rewrite"]._read_pyc = lambda *_, **__: None
        config.pluginmanager.register(Plugin(config))
    return config


real_get_config, module.get_config = module.get_config, get_config
