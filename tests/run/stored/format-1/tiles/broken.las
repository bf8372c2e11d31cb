not a tile
