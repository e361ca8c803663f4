package prepare

import (
	"context"
	"fmt"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// wrongBoxes says what is wrong with those of a cell, or returns "".
func wrongBoxes(boxes [][]float64, cell column.Cell) string {
	const want = "each box must be [x_min, y_min, x_max, y_max] in fractions of the picture, from 0 to 1"
	for _, box := range boxes {
		switch row.BoxCause(box) {
		case row.CauseBox:
			text, _ := cell.Text()
			return fmt.Sprintf("--bbox_col holds %.40q, but %s", text, want)
		case row.CauseBoxRange:
			return fmt.Sprintf("--bbox_col holds %.6g, but %s", box, want)
		}
	}
	return ""
}

// checkBoxes refuses a list in whose first rows no box could be blurred. Other rows fail one by one.
func (l *List) checkBoxes(ctx context.Context) error {
	const telling = 10 // rows with wrong boxes, where others have none
	boxes := l.savedAs(roleBoxes)
	if boxes == nil || boxes.side != &l.side {
		return nil
	}
	var rows, wrong, right int
	var problem string
	_ = l.preview(ctx, l.sources[0], func(cells []column.Cell) error { // Write reports the file's faults
		rows++
		found := column.Boxes(cells[boxes.from])
		if text := wrongBoxes(found, cells[boxes.from]); text != "" {
			problem = text
			wrong++
		} else if len(found) > 0 {
			right++
		}
		if right > 0 || rows == leastRows {
			return errSampled
		}
		return nil
	})
	if right > 0 || wrong == 0 || wrong < min(rows, telling) {
		return nil
	}
	return fmt.Errorf("%s: %s; none in the first rows is, so convert them, as by dividing pixels by the width and the height", l.sources[0].Name(), problem)
}
