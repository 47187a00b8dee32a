from .errors import SteeringError as SteeringError
from .items import Item as Item
from .pairs import Pair as Pair
from .readers.items import read_items as read_items
from .readers.pairs import read_pairs as read_pairs
from .tasks.splits import load_task as load_task
