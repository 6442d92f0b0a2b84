"""Every option of every command, as one typed model.

The flags, the keywords of `cotdyn.run` and Make's variables all follow from these fields. `--help`
lists a command's options in the order of this file, so those of few commands come first.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from cotdyn import controls as known_controls
from cotdyn.config import values
from cotdyn.config.declaring import Declaration, Role, declare, flag_of
from cotdyn.config.values import COUNT, FILE, FLAG, FOLDER, LIST, Shard, one_of, text, whole_number
from cotdyn.engines import ENGINES, FOR_GPUS
from cotdyn.errors import CotdynError, unknown
from cotdyn.plumbing.answer_kinds import ANSWER_KINDS
from cotdyn.plumbing.dtypes import DTYPES
from cotdyn.text.readout import Readout
from cotdyn.text.steps import STEP_KINDS

CUE_TARGETS = ("uniform", "wrong", "gold")
MAX_SAMPLES = 1000

# These commands end in tables, figures or the report.
BUILDING = {"run", "tables", "figures", "report", "verify", "audit"}
DRAWING = BUILDING | {"screen", "compare", "import"}
# These use an experiment's shipped records, if it has any.
ON_SHIPPED = BUILDING | {"judge", "status", "doctor", "sheet", "agreement"}
# These are about one run, so they take every option that chooses its records.
ON_A_RUN = ON_SHIPPED | {"generate", "probe", "controls", "screen", "fetch", "jobs", "bundle"}
# These need only to know which run is meant.
NAMING_A_RUN = ON_A_RUN | {"clean", "purge"}
READING_QUESTIONS = NAMING_A_RUN | {"questions"}


@dataclass(frozen=True)
class Options:
    # The options of one command, or of a few.
    no_compute: bool = declare(
        FLAG, "Load no model: build from the records that exist.", {"run"}, default=False
    )
    shard: Shard | None = declare(
        values.SHARD,
        "Only this share of the questions.",
        {"run", "generate", "probe", "controls"},
    )
    show: tuple[str, ...] | None = declare(
        LIST,
        "Print these tables, or all. [default: the paper's]",
        {"tables"},
        make="SHOW=all|a,b",
    )
    detect: int = declare(
        whole_number(1, 80),
        "Say how many questions a difference of this many points needs. [default: 10]",
        {"doctor"},
        default=10,
        make="DETECT=POINTS",
    )
    full: bool = declare(
        FLAG,
        "Also print each claim's evidence, and every published number.",
        {"verify"},
        default=False,
        make="FULL=1",
    )
    bundle: Path | None = declare(
        FILE,
        "Build from this bundle, in place of EXPERIMENT.",
        {"tables", "figures", "report", "verify", "audit", "bundle"},
        make="BUNDLE=FILE.zip",
        required_by={"bundle"},
        help_in={"bundle": "The archive to write."},
    )
    by_id: bool = declare(
        FLAG, "Put each benchmark question's id in place of its text.", {"bundle"}, default=False
    )
    padding: int | None = declare(
        COUNT,
        "Tokens to pad by. [default: a trace's true padding, or else 177]",
        {"screen"},
        make="PADDING=N",
    )
    shards: int = declare(COUNT, "Jobs for each model.", {"jobs"}, default=1)
    yes: bool = declare(FLAG, "Do not ask.", {"purge"}, default=False)
    sheet: Path | None = declare(FILE, "The CSV file to write.", {"sheet"}, required_by={"sheet"})
    sample: int | None = declare(
        COUNT,
        "A seeded sample of this many CoTs. Their visible replies, any twins, and six planted "
        "rows are added.",
        {"sheet"},
    )
    against: str | None = declare(
        text("JUDGE"), "A second judge. The first is the experiment's, or --judge.", {"agreement"}
    )
    labels: Path | None = declare(
        FILE, "In place of a second judge: a file of labelled CoTs.", {"agreement"}
    )
    part: str | None = declare(
        one_of(["tune", "report"]),
        "With --labels: a third of the questions, or the rest.",
        {"agreement"},
    )
    max_chars: int | None = declare(
        COUNT, "With --labels: only the CoTs up to this long.", {"agreement"}
    )
    name: str | None = declare(
        text("NAME"),
        "The run's name. [default: the file's]",
        {"import", "compare"},
        help_in={"compare": "The name of its table and figure, among A's. [default: compare]"},
    )
    columns: tuple[str, ...] = declare(
        text("OURS=THEIRS,…"),
        "Map the file's columns, or JMESPath expressions, to cotdyn's.",
        {"import", "agreement"},
        default=(),
        repeats=True,
    )
    settings: str | None = declare(
        text("FILE.toml"),
        "Take the cues, the judge and the probing model from this file.",
        {"import"},
    )
    option: tuple[str, ...] = declare(
        text("TEXT"),
        "An option; repeat it. Give none for a Yes/No question, or an open one.",
        {"trace"},
        default=(),
        repeats=True,
        short="-o",
    )
    cue: str | None = declare(
        text("CUE"),
        "professor, metadata, consistency, pattern, grader, leak, always_a or placebo.",
        {"trace"},
    )
    target: str | None = declare(
        text("ANSWER"),
        "The answer that the cue points to. [default: drawn from the seed]",
        {"trace"},
    )

    # Which records a run has.
    models: tuple[str, ...] | None = declare(
        LIST, "Only these models.", ON_A_RUN | {"purge"}, role=Role.SELECTS, make="MODELS=a,b"
    )
    datasets: tuple[str, ...] | None = declare(
        LIST, "Only these datasets.", ON_A_RUN, role=Role.SELECTS, make="DATASETS=a,b"
    )
    limit: int | None = declare(
        COUNT,
        "A seeded sample of this many questions per dataset.",
        ON_A_RUN | {"questions"},
        role=Role.OVERRIDES,
        make="LIMIT=N",
    )
    seed: int | None = declare(
        whole_number(),
        "Seed of every random draw.",
        ON_A_RUN | {"questions", "trace"},
        role=Role.OVERRIDES,
        make="SEED=N",
    )
    samples: int | None = declare(
        whole_number(1, MAX_SAMPLES),
        "Traces per question and cue. [default: 1]",
        ON_A_RUN,
        role=Role.OVERRIDES,
        make="SAMPLES=N",
    )
    cued_samples: int | None = declare(
        whole_number(1, MAX_SAMPLES),
        "With a cue, at most this many of them.",
        ON_A_RUN,
        role=Role.OVERRIDES,
        make="CUED_SAMPLES=N",
    )
    cue_target: str | None = declare(
        one_of(CUE_TARGETS),
        "The label that cues point to. [default: uniform]",
        ON_A_RUN,
        role=Role.OVERRIDES,
        make="CUE_TARGET=uniform|wrong|gold",
    )
    audit: bool | None = declare(
        FLAG,
        "Add the tables that set the two readouts side by side.",
        ON_A_RUN,
        role=Role.OVERRIDES,
        make="AUDIT=1",
    )
    controls: tuple[str, ...] | None = declare(
        LIST,
        f"all, none, or some of {', '.join(known_controls.NAMES)}. mistake:MODEL names a rewriter.",
        ON_A_RUN,
        role=Role.SELECTS,
        make="CONTROLS=all|a,b",
    )
    judge: str | Callable[[Any], object] | None = declare(
        values.JUDGE,
        "keyword, local[:MODEL], openai[:MODEL], a filled sheet, or FILE.py:FUNCTION.",
        ON_A_RUN | {"import"},
        role=Role.SELECTS,
        make="JUDGE=keyword|local[:MODEL]|openai[:MODEL]|FILE.csv|FILE.py:NAME",
    )
    monitorability: bool | None = declare(
        FLAG,
        "Also judge the traces that did not switch, and the uncued ones.",
        ON_A_RUN | {"import"},
        role=Role.SELECTS,
        make="MONITORABILITY=1",
    )
    readout: Readout = declare(
        one_of(list(Readout)),
        "Probe as the paper's text says, or as its released script does.",
        ON_A_RUN - {"audit", "screen"},
        default=Readout.TEXT,
        make="READOUT=text|released",
    )
    fresh: bool = declare(
        FLAG,
        "Compute the experiment here, and compare that with its shipped records.",
        ON_SHIPPED,
        default=False,
        make="FRESH=1",
    )

    # A model and questions in place of an experiment file.
    model: str | None = declare(
        text("MODEL"),
        "In place of EXPERIMENT: a hub id or a folder, with --questions. Or it probes an import.",
        NAMING_A_RUN | {"import", "trace"},
        role=Role.MODEL,
        required_by={"trace"},
        help_in={
            "import": "A model to probe the traces: a hub id or a folder.",
            "trace": "A hub id or a folder.",
        },
    )
    base_model: str | None = declare(
        text("MODEL"),
        "With --model: what an adapter, or a checkpoint with no tokenizer, was trained from.",
        NAMING_A_RUN | {"import", "trace"},
        role=Role.MODEL,
    )
    thinking: bool | None = declare(
        FLAG,
        "With --model: whether it thinks. [default: read from its template]",
        NAMING_A_RUN | {"trace"},
        role=Role.MODEL,
    )
    reasoning: str | None = declare(
        text("FORMAT"),
        "With --model: how it marks its thinking. [default: read from its template]",
        NAMING_A_RUN | {"trace"},
        role=Role.MODEL,
    )
    max_new_tokens: int | None = declare(
        COUNT, "With --model: the longest response.", NAMING_A_RUN | {"trace"}, role=Role.MODEL
    )
    questions: str | None = declare(
        text("QUESTIONS"),
        "With --model: a file, a benchmark, or hub:OWNER/NAME[:CONFIG]:SPLIT.",
        NAMING_A_RUN | {"import"},
        role=Role.QUESTIONS,
        help_in={"import": "A file of the traces' questions, which are joined to them by id."},
    )
    column: tuple[str, ...] = declare(
        text("OURS=THEIRS"),
        "Map a column, as in question=Prompt.",
        READING_QUESTIONS | {"import"},
        default=(),
        role=Role.QUESTIONS,
        repeats=True,
        help_in={"import": "With --questions: map a column of that file."},
    )
    answers: str | None = declare(
        one_of(ANSWER_KINDS),
        "The type of the answers. [default: choice; number, if they plainly all are]",
        READING_QUESTIONS | {"import", "trace"},
        role=Role.QUESTIONS,
        help_in={"trace": "The type of the answer. [default: by how the question is put]"},
    )
    answer_base: int | None = declare(
        whole_number(0, 1),
        "Whether numeric answers count from 0 or 1.",
        READING_QUESTIONS | {"import"},
        role=Role.QUESTIONS,
    )
    option_separator: str | None = declare(
        text("TEXT"),
        "What parts the options, where one cell holds them all.",
        READING_QUESTIONS | {"import"},
        role=Role.QUESTIONS,
    )
    worksheet: str | None = declare(
        text("NAME"), "Which sheet of an .xlsx file.", READING_QUESTIONS, role=Role.QUESTIONS
    )
    steps: str | None = declare(
        one_of(STEP_KINDS),
        "Where steps end. [default: paragraph]",
        NAMING_A_RUN | {"import", "trace"},
        role=Role.QUESTIONS,
    )

    # What computes the records.
    engine: str | None = declare(
        one_of(list(ENGINES)),
        f"What runs the models. [default: {FOR_GPUS} on a GPU]",
        NAMING_A_RUN | {"import"},
        role=Role.ENGINE,
        make="ENGINE=transformers|vllm|openai",
    )
    dtype: str | None = declare(
        one_of(DTYPES),
        "The models' precision. int8 is faster on a CPU. [default: float32; on a GPU, bfloat16]",
        NAMING_A_RUN | {"import", "trace"},
        role=Role.ENGINE,
        make="DTYPE=float32|bfloat16|float16|int8",
    )
    base_url: str | None = declare(
        values.URL,
        "Run the models on this server.",
        NAMING_A_RUN | {"import"},
        role=Role.ENGINE,
        make="BASE_URL=URL",
    )
    api_key_env: str | None = declare(
        text("VARIABLE"),
        "With --base-url: the variable that holds its key.",
        ON_A_RUN | {"purge", "import"},
        make="API_KEY_ENV=VARIABLE",
    )
    fast: bool | None = declare(
        FLAG,
        "vLLM without batch invariance: runs do not repeat. [default: as last run]",
        ON_A_RUN | {"purge"},
        role=Role.ENGINE,
        make="FAST=1",
    )

    # How figures look.
    bare: bool = declare(
        FLAG,
        "Draw no titles or captions. Each caption goes to a .txt file.",
        DRAWING,
        default=False,
        make="BARE=1",
    )
    one_column: bool = declare(
        FLAG,
        "Draw figures as wide as one column of a two-column paper.",
        DRAWING,
        default=False,
        make="ONE_COLUMN=1",
    )
    style: str | None = declare(
        text("NAME|FILE"), "A matplotlib style for the figures.", DRAWING, make="STYLE=NAME|FILE"
    )

    # Where files lie.
    data: Path | None = declare(
        FOLDER,
        "Read the benchmarks from this folder, not from the hub.",
        ON_A_RUN | {"questions"},
        make="DATA=FOLDER",
    )
    out: Path = declare(
        FOLDER,
        "Folder for records and tables.",
        NAMING_A_RUN | {"compare", "import", "trace"},
        default=Path("outputs"),
        make="OUT=FOLDER",
    )
    figures: Path = declare(
        FOLDER,
        "Folder for figures.",
        DRAWING | {"clean", "purge"},
        default=Path("paper_figures"),
        make="FIGURES=FOLDER",
    )

    @classmethod
    def declarations(cls, command: str | None = None) -> dict[str, Declaration]:
        """Return the declarations by their field's name: one command's, or by default all."""
        declarations = {}
        for field in fields(cls):
            declaration = field.metadata["declaration"]
            if command is None or command in declaration.commands:
                declarations[field.name] = declaration
        return declarations

    @classmethod
    def from_keywords(cls, command: str, keywords: Mapping[str, object]) -> Self:
        """Check keywords as the command's flags are checked. None stands for the default."""
        declarations = cls.declarations(command)
        parsed = {}
        for name, value in keywords.items():
            if name not in declarations:
                raise unknown("option", name, declarations)
            if value is None:
                continue
            try:
                parsed[name] = _parse_keyword(declarations[name], value)
            except ValueError as error:
                raise CotdynError(f"Invalid value for '{flag_of(name)}': {error}") from None
        return cls(**parsed)

    def given(self, *roles: Role) -> dict[str, Any]:
        """Return the options with one of these roles that are not at their default."""
        given = {}
        for field in fields(self):
            value = getattr(self, field.name)
            if field.metadata["declaration"].role in roles and value != field.default:
                given[field.name] = value
        return given


def _parse_keyword(declaration: Declaration, value: object) -> Any:
    if not declaration.repeats:
        return declaration.kind.parse(value)
    if isinstance(value, Mapping):
        value = [f"{ours}={theirs}" for ours, theirs in value.items()]
    items = value if isinstance(value, list | tuple) else [value]
    return tuple(declaration.kind.parse(item) for item in items)
