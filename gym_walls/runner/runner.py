"""Taking a store from whatever it holds to the finished study."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from dataclasses import replace
from functools import cache

from ..progress import track
from .execution.job import Job, ModulesNeeded, Outcome
from .execution.pickling import our_digest, source_digest
from .execution.shipping import pack
from .execution.workers import Pool
from .plan import RunGroup
from .settings import Settings
from .store import Store

# A process can die through no fault of its job, and splitting a stack changes its last bits.
_ATTEMPTS = 2


class Runner:
    def __init__(self, settings: Settings, store: Store, pool: Pool, timeout: float) -> None:
        self._settings, self._store, self._pool, self._timeout = settings, store, pool, timeout
        self._methods = {method.label: method for method in settings.methods}
        problems = {label: (task, settings.behavior) for label, task in settings.tasks.items()}
        self._build = cache(lambda label, *needed: pack(self._methods[label].build, label, needed))
        self._problem = cache(lambda label, *needed: pack(problems[label], label, needed))
        self._needed: dict[str, list[str]] = defaultdict(list)  # modules, by method
        self._imported: dict[str, str] = {}  # digests, by file
        self._ours = our_digest()
        for label in self._methods:  # What cannot be sent is refused before any work.
            self._build(label)
        self._scorers = {}
        for label, task in track(settings.tasks.items(), "Finding true values"):
            task.collect(1, 1, behavior=settings.behavior)  # So is a bad behaviour.
            self._scorers[label] = settings.quantity.scorer(task, settings.weighting)
        self._scoring = {label: pack(scorer, label) for label, scorer in self._scorers.items()}

    def run(self, plan: list[RunGroup]) -> None:
        store = self._store
        if store.begun:
            store.require_same_truth(self._scorers)
            self._repeat_edited(plan)
        else:
            store.begin(self._scorers, (record for group in plan for record in group.records()))
        self._complete([group for group in plan if not group.trials], store.missing(), "Running")
        stored, error = store.records(), self._settings.quantity.error.name
        errors = {run: record["score"][error] for run, record in stored.items() if record["score"]}
        finals = [group.tuned(errors) for group in plan if group.trials]
        # A trial that failed before a resume, and now succeeds, may have changed the winner.
        records = (record for group in finals for record in group.records())
        store.expect(r for r in records if r["method"] != stored[r["run"]]["method"])
        self._complete(finals, store.missing(), "Running the tuned settings")

    def _repeat_edited(self, plan: list[RunGroup]) -> None:
        """Repeat each finished run whose code has changed. The store refuses another result.

        A sample of them would not do, since an edit may matter for one seed or one task alone.
        """
        stored, groups, edited = self._store.records(), {}, set()
        for group, single in ((whole, part) for whole in plan for part in whole.split()):
            if (record := stored[single.runs[0]])["status"] == "failed":
                continue
            as_run = single if record["stack_size"] == 1 else group
            as_run, code = replace(as_run, method=self._methods[record["method"]]), record["code"]
            files = {file: source_digest(file) for file in code["files"]}
            if self._job(as_run, code["modules"]).code | {"files": files} != code:
                groups[as_run.runs] = as_run
                edited.add(record["run"])
        self._complete(groups.values(), edited, "Checking an edit")

    def _complete(self, groups: Iterable[RunGroup], wanted: set[int], title: str) -> None:
        groups = [group for group in groups if wanted.intersection(group.runs)]
        total = sum(len(wanted.intersection(group.runs)) for group in groups)
        for _ in track(self._execute(groups, wanted), title, total):
            pass

    def _execute(self, groups: list[RunGroup], wanted: set[int]) -> Iterator[int]:
        """Save the ``wanted`` runs as they finish, and yield their numbers.

        A stack that raises, hangs or keeps killing its process is run again one run at a time.
        """
        waiting = deque((group, 1) for group in groups)
        running: dict[Future[list[Outcome]], tuple[RunGroup, int]] = {}
        while waiting or running:
            for _ in range(min(len(waiting), self._pool.capacity() - len(running))):
                group, attempt = waiting.popleft()
                job = self._job(group, self._needed[group.method.label])
                running[self._pool.submit(job)] = group, attempt
            # Results first: if one job raises, what finished beside it is still saved.
            done, _ = wait(running, timeout=5, return_when=FIRST_COMPLETED)
            for future in sorted(done, key=lambda f: f.cancelled() or f.exception() is not None):
                group, attempt = running.pop(future)
                try:
                    outcomes = future.result()
                except CancelledError as error:
                    raise ConnectionError("the connection to the cluster was lost") from error
                except ModulesNeeded as needed:
                    label = group.method.label
                    self._needed[label] = sorted({*self._needed[label], *needed.args})
                    waiting.appendleft((group, attempt))
                    continue
                except self._pool.deaths as death:
                    if attempt < _ATTEMPTS and not isinstance(death, TimeoutError):
                        waiting.appendleft((group, attempt + 1))
                        continue
                    outcomes = [Outcome(cause=str(death))]
                if len(outcomes) < len(group.runs):
                    waiting.extendleft((g, 1) for g in group.split()[::-1] if g.runs[0] in wanted)
                    continue
                for file, digest in outcomes[0].code.get("files", {}).items():
                    if self._imported.setdefault(file, digest) != digest:
                        raise ValueError(f"the study stopped because {file} was edited as it ran")
                finished = zip(group.records(), outcomes, strict=True)
                self._store.save(pair for pair in finished if pair[0]["run"] in wanted)
                yield from wanted.intersection(group.runs)

    def _job(self, group: RunGroup, needed: list[str]) -> Job:
        build = self._build(group.method.label, *needed)
        problem, scorer = self._problem(group.task, *needed), self._scoring[group.task]
        code = {"digest": build.digest + problem.digest + self._ours, "modules": needed}
        size, error = (group.episodes, group.episode_length), self._settings.quantity.error.name
        return Job(build, problem, scorer, error, code, *size, group.seeds, self._timeout)
