package search

import (
	"errors"
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/table/sidefile"
)

// keys is a list of them. Once read, it is safe for concurrent use.
type keys struct {
	entries map[string]*listedKey
	// numbered keys are equal whatever their leading zeros, which pandas and spreadsheets drop.
	numbered bool
}

type listedKey struct {
	text  string
	found atomic.Bool
}

var (
	memberExtension = regexp.MustCompile(`(?i)\.(jpe?g|png|webp|gif|avif|bmp|tiff?|json|txt)$`)
	// placeInClass follows a key that was not computed, in the name of a class folder's picture.
	placeInClass = regexp.MustCompile(`\.\d+-\d+$`)
	// position follows the key in the name of a grouped sample's picture.
	position = regexp.MustCompile(`\.\d+$`)
	webURL   = regexp.MustCompile(`(?i)^https?://`)
	// computedKey is longer than a shard's name, and may follow the place of an export's source.
	computedKey = regexp.MustCompile(`^(\d+-)*0\d{5,}(\.\d+)?$`)
	// A whole number may be written as 7.0 or 7.000e+00.
	float = regexp.MustCompile(`^\d+\.(\d+)(?:[eE]\+(\d+))?$`)

	errURL   = errors.New("that is a URL, and no key; give such a file to --urls")
	errNoKey = errors.New("that is no key, or a number that has lost digits; mend it, or take it out")
)

// keyFile describes a file of keys, or of paths of samples' files. keyCol is the dataset's --key_col.
func keyFile(keyCol string) sidefile.Kind {
	return sidefile.Kind{
		Plural:  "keys",
		Heading: regexp.MustCompile(`^(keys?|__key__|sample[_ ]key)$`),
		Fit: func(cell string) sidefile.Fit {
			key, err := keyIn(cell)
			switch {
			case err != nil, key == "", strings.ContainsAny(key, ",; "):
				return sidefile.Misfit
			case keyCol == "" && computedKey.MatchString(key):
				return sidefile.Sure
			}
			return sidefile.Possible
		},
		OtherName: keyCol,
	}
}

func keyIn(cell string) (string, error) {
	key, _, _ := strings.Cut(cell, " #")
	key = strings.TrimSpace(key)
	afterDigits := strings.TrimLeft(key, "0123456789")
	switch {
	case afterDigits == "":
		return key, nil
	case afterDigits != key && strings.ContainsRune(",; ", rune(afterDigits[0])):
		return "", errNoKey
	case webURL.MatchString(key):
		return "", errURL
	case memberExtension.MatchString(key):
		key = memberExtension.ReplaceAllString(path.Base(strings.ReplaceAll(key, `\`, "/")), "")
		key = placeInClass.ReplaceAllString(key, "")
		if row.SafeKey(position.ReplaceAllString(key, "")) {
			return key, nil
		}
	case float.MatchString(key):
		key = wholeNumber(key)
	}
	if !row.SafeKey(key) {
		return "", errNoKey
	}
	return key, nil
}

// wholeNumber leaves as it is a float that has a fraction, or lacks digits as 1.23E+11 does.
func wholeNumber(text string) string {
	parts := float.FindStringSubmatch(text)
	exponent, _ := strconv.Atoi(parts[2]) // 0 if there is none
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || len(parts[1]) < exponent || number >= 1<<53 {
		return text
	}
	return strconv.FormatFloat(number, 'f', -1, 64)
}

func (k keys) add(e sidefile.Entry) error {
	key, err := keyIn(e.Text)
	if err == nil {
		k.entries[k.canonical(key)] = &listedKey{text: e.Text}
	}
	return err
}

func (k keys) canonical(key string) string {
	if k.numbered {
		return strings.TrimLeft(key, "0")
	}
	return key
}

func (k keys) has(key string) bool {
	entry := k.entries[k.canonical(key)]
	if entry != nil {
		entry.found.Store(true)
	}
	return entry != nil
}

// unknown counts the keys that has was never asked for, and gives the least of them.
func (k keys) unknown() (count int, example string) {
	for _, entry := range k.entries {
		if entry.found.Load() {
			continue
		}
		if count == 0 || entry.text < example {
			example = entry.text
		}
		count++
	}
	return count, example
}
