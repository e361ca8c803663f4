package container

import (
	"bytes"
	"image"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/system/arith"
)

// Still is the primary picture of a regular AVIF file: one that is whole, has no
// layers, and whose boxes and streams agree on every size.
type Still struct {
	Color, Alpha  *Grid // Alpha is nil for an opaque picture
	Premultiplied bool
	// Signal is nil if only the streams say what the colours mean.
	Signal *Signal
}

// Signal says how colours are coded, in the numbers of ITU-T H.273.
type Signal struct {
	Matrix    int
	FullRange bool
}

// Grid is a picture that is coded as one AV1 frame, or as several side by side.
type Grid struct {
	Size, Tile image.Point
	Tiles      [][]byte // row by row
	// FullChroma says that a tile may have more chroma than 4:2:0.
	FullChroma bool
}

// Place returns the part of the picture that a tile shows.
func (g *Grid) Place(tile int) image.Rectangle {
	columns := arith.DivideUp(g.Size.X, g.Tile.X)
	at := image.Pt(tile%columns*g.Tile.X, tile/columns*g.Tile.Y)
	return image.Rectangle{at, at.Add(g.Tile)}.Intersect(image.Rectangle{Max: g.Size})
}

func (list *items) still() *Still {
	s := &Still{Color: list.primary.grid(), Signal: list.primary.signal()}
	if s.Color == nil {
		return nil
	}
	for _, it := range list.all {
		if it.isAlpha() && slices.Contains(it.refers["auxl"], list.primary) {
			s.Alpha = it.grid()
			s.Premultiplied = slices.Contains(list.primary.refers["prem"], it)
			if s.Alpha == nil || s.Alpha.Size != s.Color.Size {
				return nil
			}
			return s
		}
	}
	if slices.ContainsFunc(list.all, (*item).isAlpha) { // perhaps of each tile
		return nil
	}
	return s
}

func (it *item) isAlpha() bool {
	kind := after(find(it.properties, "auxC"), 4)
	return bytes.HasPrefix(kind, []byte("urn:mpeg:mpegB:cicp:systems:auxiliary:alpha")) ||
		bytes.HasPrefix(kind, []byte("urn:mpeg:hevc:2015:auxid:1"))
}

func (it *item) signal() *Signal {
	for _, p := range it.properties {
		if p.isColor("nclx") {
			c := cursor{data: after(p.body, 8)}
			return &Signal{Matrix: int(c.bits(16)), FullRange: c.flag()}
		}
	}
	return nil
}

// size is zero for an item that is not regular.
func (it *item) size() image.Point {
	const longestSide = 1 << 16 // in AV1
	known := []string{"av1C", "ispe", "pixi", "colr", "auxC", "irot", "imir", "clap", "pasp"}
	layered := []string{"a1lx", "a1op", "lsel"}
	unknown := slices.ContainsFunc(it.essential, func(name string) bool { return !slices.Contains(known, name) })
	hasLayers := slices.ContainsFunc(it.properties, func(p box) bool { return slices.Contains(layered, p.name) })
	c := cursor{data: after(find(it.properties, "ispe"), 4)}
	w, h := c.bits(32), c.bits(32)
	if !it.whole || unknown || hasLayers || min(w, h) == 0 || max(w, h) > longestSide {
		return image.Point{}
	}
	return image.Pt(int(w), int(h))
}

// grid is nil for an item that is not regular.
func (it *item) grid() *Grid {
	g := &Grid{Size: it.size()}
	tiles := []*item{it}
	if it.kind == "grid" {
		tiles = it.refers["dimg"]
	}
	if len(tiles) == 0 || len(tiles) > maxEntries || g.Size.X == 0 {
		return nil
	}
	g.Tile = tiles[0].size()
	for _, tile := range tiles {
		if tile.kind != "av01" || g.Tile.X == 0 || tile.size() != g.Tile {
			return nil
		}
		s := readSequence(tile.data)
		if s.pixels != int64(g.Tile.X)*int64(g.Tile.Y) {
			return nil
		}
		g.Tiles = append(g.Tiles, tile.data)
		g.FullChroma = g.FullChroma || s.fullChroma
	}
	if it.kind == "grid" && !g.matches(it.data) {
		return nil
	}
	return g
}

// matches holds the tiles against a grid item's own data.
func (g *Grid) matches(description []byte) bool {
	c := cursor{data: description}
	version, wide := c.bits(8), c.bits(8)&1 == 1
	rows, columns := int(c.bits(8))+1, int(c.bits(8))+1
	size := image.Pt(int(c.wideIf(wide, 16)), int(c.wideIf(wide, 16)))
	covers := arith.DivideUp(size.X, g.Tile.X) == columns && arith.DivideUp(size.Y, g.Tile.Y) == rows
	even := func(tiles, side int) bool { return tiles == 1 || side%2 == 0 } // or they meet inside a sample of chroma
	return version == 0 && size == g.Size && covers && even(columns, g.Tile.X) && even(rows, g.Tile.Y) && len(g.Tiles) == rows*columns
}
