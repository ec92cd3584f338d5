# Watches the result that unittest's text runner makes. Django's runner uses that one too.
import os
import re
import sys

RANKS = {"passed": 0, "skipped": 1, "failed": 2}
STATUSES = {
    "addSuccess": "passed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
    "addUnexpectedSuccess": "failed",
    "addFailure": "failed",
    "addError": "failed",
    "addSubTest": "failed",
}
waiting = []


def file_of(name):
    loaded = getattr(sys.modules.get(name), "__file__", None)
    stems = [os.path.join(folder, *name.split(".")) for folder in sys.path]
    places = [loaded] if loaded else (stem + end for stem in stems for end in (".py", "/__init__.py"))
    found = os.path.abspath(next(filter(os.path.exists, places), "/"))
    return found if found.startswith(ROOT + "/") else None


def describe(test):
    kind, method = type(test), getattr(test, "_testMethodName", None)
    if kind.__module__ == "unittest.loader":
        file = file_of(method)
        return {"id": file or method, "file": file, "is_file": True}
    if kind.__module__ == "unittest.suite":
        # A fixture, such as "setUpClass (test_calc.Calc)".
        owner = re.sub(r".*\(|\)", "", test.id())
        file = file_of(owner if owner in sys.modules else owner.rpartition(".")[0])
        return {"id": test.id(), "file": file, "is_file": True}
    file = file_of(kind.__module__)
    if not (file and method):
        return {"id": test.id(), "doctest": getattr(test, "_dt_test", None)}
    name = kind.__qualname__ + "::" + method
    return {"id": file + "::" + name, "name": name, "file": file}


def message_of(error):
    if isinstance(error, tuple):
        try:
            text = str(error[1]).strip()
        except Exception:
            text = ""
        is_of_import = text.startswith("Failed to import")
        return text.split("\n")[-1] if is_of_import else error[0].__name__ + ": " + text[:4000]


def watch(result, journal):
    running = {}

    def precede(name, note):
        real = getattr(result, name)

        def both(*arguments, **options):
            note(name, *arguments)
            return real(*arguments, **options)

        setattr(result, name, both)

    def add(name, test, *details):
        if name != "addSubTest" or details[-1] is not None:
            is_subtest = type(test).__name__ == "_SubTest"
            row = describe(test.test_case if is_subtest else test)
            row.update(status=STATUSES[name], message=message_of(details[-1] if details else None))
            if RANKS[row["status"]] > RANKS[running.setdefault(row["id"], row)["status"]]:
                running[row["id"]] = row

    def flush(*_):
        for key in list(running):
            row = running.pop(key)
            (journal.write_doctest if row.get("doctest") else journal.write)(**row)

    def close(_):
        flush()
        journal.close(not result.shouldStop and sys.exc_info()[0] is None)

    for name in STATUSES:
        if hasattr(result, name):
            precede(name, add)
    precede("stopTest", flush)
    precede("stopTestRun", close)


def init_parsers(program):
    """This comes before the tests are imported, so an exit in an import leaves a report cut short."""
    if not Journal.is_open and {"-h", "--help"}.isdisjoint(sys.argv):
        if program.testRunner in (None, Runner):
            waiting.append(Journal(RESULTS))
    real_init_parsers(program)


def make_result(runner):
    result = real_make_result(runner)
    # A `run` of the user's own need not tell the result when it has ended.
    is_standard = sys._getframe(1).f_code is Runner.run.__code__
    if is_standard and (waiting or not Journal.is_open):
        watch(result, waiting.pop() if waiting else Journal(RESULTS))
    return result


Program, Runner = module.TestProgram, module.runner.TextTestRunner
real_init_parsers, Program._initArgParsers = Program._initArgParsers, init_parsers
real_make_result, Runner._makeResult = Runner._makeResult, make_result
