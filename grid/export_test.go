package grid

// UseSmallTiles makes temporal blocking split even small blocks into many tiles, until restore is called.
func UseSmallTiles() (restore func()) {
	previous := tileLimits
	tileLimits.cachedCellCount, tileLimits.tileCellCount, tileLimits.minCellCount, tileLimits.maxRowLength, tileLimits.minRowCount = 1, 1, 1, 8, 3
	return func() { tileLimits = previous }
}
