from steering.items import Item as Item
from steering.readers.items import read_items as read_items
