package dataset

import (
	"fmt"
	"slices"

	"github.com/twister2go/twister2/dataset/internal/delimited"
)

// A Schema describes a table's features. Save it with a model and pass it as TableOptions.Model to select the same
// features from another table.
//
// If both tables have a header, columns are matched by name and others are ignored. Otherwise they are matched by
// position: by Positions in a table of the same width, or else in order, if the number of remaining columns equals the
// model's feature count. A model with Names is matched by position only if TableOptions.Header is "no".
type Schema struct {
	// Width is the number of features. It may be 0 if Names are given.
	Width int `json:"width"`
	// Names are the features' names, if the table had a header.
	Names []string `json:"names,omitempty"`
	// Positions are the features' indexes among the table's InputWidth columns. Both are omitted if the features were
	// all the columns, in order.
	Positions  []int `json:"positions,omitempty"`
	InputWidth int   `json:"input_width,omitempty"`
	// IndexBase is the index of the first feature, "0" or "1", if the table was libsvm.
	IndexBase string `json:"index_base,omitempty"`
}

func (m *Schema) width() int { return max(m.Width, len(m.Names)) }

func (m *Schema) check() error {
	isOutOfRange := func(column int) bool { return column < 0 || column >= m.InputWidth }
	fits := func(n int) bool { return n == 0 || n == m.width() }
	if m.width() < 1 || m.width() > MaxSparseIndex+1 || !fits(len(m.Names)) || !fits(len(m.Positions)) ||
		slices.ContainsFunc(m.Positions, isOutOfRange) || !slices.Contains([]string{"", "0", "1"}, m.IndexBase) {
		return fmt.Errorf("the model's description of its %d features is damaged", m.width())
	}
	return nil
}

func (m *Schema) errNoNames(advice string) error {
	return fmt.Errorf("the model's features have names (%s), but this input has none to match them by; if its columns are in the order of the model's input, %s",
		formatList(m.Names, delimited.QuoteCell, ", "), advice)
}

// Schema describes the features. For libsvm it is known only after Split.
func (t *Table) Schema() Schema {
	schema := Schema{Width: t.Width()}
	if t.libsvm != nil {
		schema.IndexBase = fmt.Sprint(t.libsvm.base)
		return schema
	}
	if t.columns.hasHeader {
		schema.Names = t.Columns()
	}
	if !t.columns.selectsAll() {
		schema.Positions, schema.InputWidth = slices.Clone(t.columns.features), len(t.columns.names)
	}
	return schema
}

// matchModel replaces s.features, which are the columns that the flags have selected, by the model's features.
func (s *selection) matchModel(m *Schema, find columnResolver) (err error) {
	isSelected := s.getFeatureMask()
	dropped := func(column int) bool { return !isSelected[column] }
	listed := len(s.options.Columns) > 0
	switch {
	case listed && len(s.features) == m.width():
	case listed:
		return fmt.Errorf("--columns lists %s, but the model has %s", delimited.FormatCount(len(s.features), "column"), delimited.FormatCount(m.width(), "feature"))
	case s.hasHeader && len(m.Names) > 0:
		if s.features, err = find(modelLookup, m.Names); err != nil {
			return fmt.Errorf("%w (if they have other names here, list them in the model's order with --columns)", err)
		}
		if i := slices.IndexFunc(s.features, dropped); i >= 0 {
			return fmt.Errorf("the model needs %s as a feature, so it cannot be excluded", s.describe(s.features[i]))
		}
	case len(m.Names) > 0 && !s.options.declaresNoHeader():
		return m.errNoNames("pass --header no, or else list them in the model's order with --columns")
	case len(m.Positions) > 0 && m.InputWidth == len(s.names) && !slices.ContainsFunc(m.Positions, dropped):
		s.features = slices.Clone(m.Positions)
	case len(s.features) != m.width():
		return fmt.Errorf("the table has %s, but the model has %s, and they cannot be matched by name; list the features in the model's order with --columns",
			delimited.FormatCount(len(s.features), "column"), delimited.FormatCount(m.width(), "feature"))
	case !slices.IsSorted(m.Positions):
		return fmt.Errorf("the model took its %d features in another order than its input's, and they cannot be matched by name; list them in the model's order with --columns", m.width())
	}
	return nil
}
