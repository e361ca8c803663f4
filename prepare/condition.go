package prepare

import (
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/choose/where"
	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

func (l *List) parseCondition() (*where.Condition, error) {
	if l.isFirstEdition() {
		return where.ParseFirstEdition(l.config.Where)
	}
	isColumn := func(name string) bool {
		return l.has(name) || slices.ContainsFunc(l.columns.saved, func(saved *listColumn) bool { return saved.name == name })
	}
	return where.Parse(isColumn, option.Each(l.config.Where)...)
}

// compileFilter returns nil without --where.
func (l *List) compileFilter() (*where.Filter, error) {
	if l.columns.condition == nil {
		return nil, nil
	}
	var types []arrow.DataType
	for _, c := range l.columns.tested {
		types = append(types, c.typ)
	}
	filter, err := l.columns.condition.Compile(types)
	if err != nil {
		return nil, fmt.Errorf("--where: %w%s", err, adviceOnText(l.columns.tested))
	}
	return filter, nil
}

// adviceOnText is for a column that was only guessed to be text, perhaps by one odd cell.
func adviceOnText(columns []*listColumn) string {
	for _, c := range columns {
		if c.role == roleTested && c.typ.ID() == arrow.STRING && c.side.sources[0].table.Form != column.Typed {
			return fmt.Sprintf("; if %q is meant as numbers, give --save_additional_columns %[1]s:float64, or --decimal comma for 0,5", c.name)
		}
	}
	return ""
}
