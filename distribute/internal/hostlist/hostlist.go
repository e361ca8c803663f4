// Package hostlist reads lists of ssh destinations, such as
// "user@host:2222,node[01-16]", and files of them.
package hostlist

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/system/textfile"
)

// Each host costs the launcher one ssh process, so more is surely a mistake.
const (
	mostHosts = 10_000
	mostBytes = 16 << 20
	mostEntry = 4 << 10
)

var errTooMany = fmt.Errorf("it names more than %d hosts", mostHosts)

// A Host is one destination. User and Port may be empty. No part of it can be
// taken for an option, or means anything to a shell.
type Host struct {
	User, Name, Port string
}

func (h Host) String() string {
	text := h.Name
	if h.Port != "" && strings.Contains(text, ":") {
		text = "[" + text + "]"
	}
	if h.Port != "" {
		text += ":" + h.Port
	}
	if h.User != "" {
		text = h.User + "@" + text
	}
	return text
}

// Read takes values that are each a file or a list. A host that is named twice
// counts once, as node files name a host for each of its cores.
func Read(values []string) ([]Host, error) {
	var all list
	for _, value := range values {
		text, err := textOf(value)
		if err != nil {
			return nil, err
		}
		if line, err := all.add(text); err != nil && text != value {
			return nil, fmt.Errorf("%s, line %d: %w", value, line, err)
		} else if err != nil {
			return nil, err
		}
	}
	return all.hosts, nil
}

// textOf reads a value that names a file, or is meant to.
func textOf(value string) (string, error) {
	info, err := os.Stat(value)
	isFile := err == nil && !info.IsDir()
	if !isFile && !strings.Contains(value, "/") && !strings.HasSuffix(value, ".txt") {
		return value, nil
	}
	data, err := textfile.Read(value, mostBytes+1)
	if len(data) > mostBytes {
		err = fmt.Errorf("%s is over %d MiB, too large for a list of hosts", value, mostBytes>>20)
	}
	return string(data), err
}

type list struct {
	hosts []Host
	seen  map[Host]bool
}

// add returns the number of the line that an error is about.
func (l *list) add(text string) (int, error) {
	entries := regexp.MustCompile(`(?:\[[^\]]*\]?|[^\s,\[])+`)
	syntax := regexp.MustCompile(`^(?:(\w[\w.@\\-]*)@)?(?:\[([^\]]+)\]|(\w[\w.-]*))(?::(\d{1,5}))?$`)
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		for _, entry := range entries.FindAllString(line, -1) {
			if strings.Contains(entry, "slots=") { // as in a host file of MPI
				continue
			}
			if err := l.addEntry(entry, syntax); err != nil {
				return i + 1, fmt.Errorf("%.80q: %w", entry, err)
			}
		}
	}
	return 0, nil
}

func (l *list) addEntry(entry string, syntax *regexp.Regexp) error {
	if len(entry) > mostEntry {
		return fmt.Errorf("it is longer than %d bytes", mostEntry)
	}
	names, err := expand(entry)
	if err != nil {
		return err
	}
	for _, name := range names {
		if at := strings.LastIndexByte(name, '@') + 1; isIPv6(name[at:]) {
			name = name[:at] + "[" + name[at:] + "]"
		}
		part := syntax.FindStringSubmatch(name)
		badBrackets := part != nil && part[2] != "" && !isIPv6(part[2])
		if part == nil || badBrackets {
			return errors.New("write a host as name, user@name:port or node[01-16]")
		}
		port, _ := strconv.Atoi(part[4])
		isPort := port >= 1 && port <= 65535
		if part[4] != "" && !isPort {
			return errors.New("a port is from 1 to 65535")
		}
		host := Host{User: part[1], Name: part[2] + part[3], Port: part[4]}
		if l.seen[host] {
			continue
		}
		if len(l.hosts) == mostHosts {
			return errTooMany
		}
		if l.seen == nil {
			l.seen = map[Host]bool{}
		}
		l.seen[host], l.hosts = true, append(l.hosts, host)
	}
	return nil
}

func isIPv6(text string) bool {
	address, err := netip.ParseAddr(text)
	const zoneLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	return err == nil && address.Is6() && strings.Trim(address.Zone(), zoneLetters) == ""
}

// expand replaces each group of numbers in brackets by each of its numbers.
func expand(entry string) ([]string, error) {
	names := []string{""}
	for entry != "" {
		before, rest, opened := strings.Cut(entry, "[")
		inside, after, closed := strings.Cut(rest, "]")
		choices := []string{""}
		switch {
		case opened && !closed:
			return nil, errors.New("a [ is not closed")
		case strings.Contains(inside, ":"): // an IPv6 address
			choices[0] = "[" + inside + "]"
		case opened:
			var err error
			choices, err = numbers(inside)
			if err != nil {
				return nil, err
			}
		}
		if len(names)*len(choices) > mostHosts {
			return nil, errTooMany
		}
		var longer []string
		for _, name := range names {
			for _, choice := range choices {
				longer = append(longer, name+before+choice)
			}
		}
		names, entry = longer, after
	}
	return names, nil
}

// numbers reads "01-16,20". Each number is as wide as the start of its range.
func numbers(ranges string) ([]string, error) {
	var all []string
	for span := range strings.SplitSeq(ranges, ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(span), "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 32)
		last, lastErr := strconv.ParseUint(to, 10, 32)
		if firstErr != nil || lastErr != nil || last < first {
			return nil, errors.New("write the numbers in brackets in rising order, as in node[01-16,20]")
		}
		if uint64(len(all))+last-first >= mostHosts {
			return nil, errTooMany
		}
		for n := first; n <= last; n++ {
			all = append(all, fmt.Sprintf("%0*d", len(from), n))
		}
	}
	return all, nil
}
