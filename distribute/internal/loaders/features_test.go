package loaders

import (
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
)

func TestEachFormatHasARecipe(t *testing.T) {
	for _, format := range shardfile.Formats {
		if has := recipes[format.Name] != nil; has == format.StatsOnly {
			t.Errorf("%+v has a recipe: %v", format, has)
		}
	}
}
