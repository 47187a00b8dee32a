from .math_grader import grade_math as grade_math
from .questions import Problem as Problem
from .questions import Question as Question
from .questions import load_math as load_math
from .questions import load_mt_bench as load_mt_bench
from .running import run_math as run_math
from .running import run_mt_bench as run_mt_bench
