from .errors import SteeringError as SteeringError
from .items import Item as Item
from .pairs import Pair as Pair
