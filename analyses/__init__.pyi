from .claims import claims_table as claims_table
from .evaluation import evaluate as evaluate
from .items import Item as Item
from .items import read_items as read_items
from .results import load_results as load_results
from .selection import search as search
from .sweeps import sweep as sweep
from .report.writing import write_report as write_report
