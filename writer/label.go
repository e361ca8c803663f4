package writer

import (
	"crypto/sha256"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Workers share no list of labels, so a folder's name follows from its label
// alone. A plain label is its own name. Any other is followed by labelMark, which
// no plain label has, and by what tells it from labels that look like it.
const (
	labelMark = "@"
	// These leave room for what follows the mark, in a name of 255 bytes.
	maxPlainLabel = 160
	maxLabelStem  = 64
)

// folderOf returns the name of the class folder for a label of any type.
func folderOf(label cell) string {
	if label.text != "" {
		return labelFolder(label.text)
	}
	if label.value.null() {
		return labelMark + "null"
	}
	// As text, unequal values of these kinds can be equal.
	if data, ok := label.value.binary(); ok {
		return labelFolder(string(data))
	}
	if number, ok := label.value.float(); ok && !isFinite(number) {
		return labelFolder(strings.ToLower(strconv.FormatFloat(number, 'f', -1, 64)))
	}
	return labelFolder(label.value.text())
}

// labelFolder gives unequal labels names that stay unequal where a file system
// ignores case or normalises Unicode.
func labelFolder(label string) string {
	if label == "" {
		return labelMark + "empty"
	}
	if isPlainLabel(label) {
		return label
	}
	if capitals, ok := capitalsOf(label); ok {
		return label + labelMark + capitals.Text(16)
	}
	stem := strings.Map(func(r rune) rune {
		if fitsLabel(r) {
			return r
		}
		return '_'
	}, label[:min(len(label), maxLabelStem)])
	sum := sha256.Sum256([]byte(label))
	return fmt.Sprintf("%s%s%x", strings.TrimLeft(stem, "._ "), labelMark, sum[:16])
}

// isPlainLabel reports whether no file system would change a name, and no loader hide it.
func isPlainLabel(label string) bool {
	hidden := strings.HasPrefix(label, "__") || strings.Trim(label, ". ") != label
	odd := strings.ContainsFunc(label, func(r rune) bool { return !fitsLabel(r) || unicode.ToLower(unicode.ToUpper(r)) != r })
	return len(label) <= maxPlainLabel && !hidden && !odd && norm.NFKC.IsNormalString(label) && cases.Fold().String(label) == label
}

// capitalsOf has a bit for each capital letter of a label that is plain but for those.
func capitalsOf(label string) (*big.Int, bool) {
	if len(label) > maxPlainLabel || !isPlainLabel(strings.ToLower(label)) {
		return nil, false
	}
	capitals := new(big.Int)
	for i, r := range []rune(label) {
		small := unicode.ToLower(r)
		if small == r {
			continue
		}
		if unicode.ToUpper(small) != r { // such as the Kelvin sign
			return nil, false
		}
		capitals.SetBit(capitals, i, 1)
	}
	return capitals, true
}

func fitsLabel(r rune) bool {
	invisible := unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
	isText := unicode.In(r, unicode.L, unicode.N, unicode.M) && !invisible
	return isText || strings.ContainsRune(" -_.,'()&+=!", r)
}
