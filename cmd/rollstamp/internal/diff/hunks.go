package diff

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

// Hunk is a run of changed lines, with some unchanged ones around them.
type Hunk struct {
	// Range is as in a unified diff, such as "-12,7 +12,7".
	Range string `json:"range"`
	// Path is where its first change is, such as spec.containers[app].env[MODE].
	Path  string `json:"path,omitempty"`
	Lines []Line `json:"lines"`
}

// Line is one line of YAML.
type Line struct {
	Mark Mark   `json:"mark"`
	Text string `json:"text"`
}

// Mark is the character that a unified diff puts before a line.
type Mark string

// The marks.
const (
	Same    Mark = " "
	Removed Mark = "-"
	Added   Mark = "+"
)

// document is a template as YAML.
type document struct {
	lines []string
	root  yamlv3.Node
}

func parse(template json.RawMessage) (d document, err error) {
	if template == nil {
		return d, nil
	}
	text, err := yaml.JSONToYAML(template)
	if err != nil {
		return d, err
	}
	// Older API servers put this into every template.
	d.lines = slices.DeleteFunc(strings.Split(strings.TrimSuffix(string(text), "\n"), "\n"), func(line string) bool { return line == "  creationTimestamp: null" })
	return d, yamlv3.Unmarshal([]byte(strings.Join(d.lines, "\n")), &d.root)
}

func compare(before, after json.RawMessage, contextLines int) (hunks []Hunk, err error) {
	a, err := parse(before)
	if err != nil {
		return nil, err
	}
	b, err := parse(after)
	if err != nil || slices.Equal(a.lines, b.lines) {
		return nil, err
	}
	for _, group := range difflib.NewMatcherWithJunk(a.lines, b.lines, false, nil).GetGroupedOpCodes(contextLines) {
		first, last := group[0], group[len(group)-1]
		hunk := Hunk{Range: fmt.Sprintf("-%s +%s", lineRange(first.I1, last.I2), lineRange(first.J1, last.J2))}
		add := func(mark Mark, lines []string) {
			for _, text := range lines {
				hunk.Lines = append(hunk.Lines, Line{mark, text})
			}
		}
		for _, op := range group {
			if op.Tag == 'e' {
				add(Same, a.lines[op.I1:op.I2])
				continue
			}
			add(Removed, a.lines[op.I1:op.I2])
			add(Added, b.lines[op.J1:op.J2])
		}
		if op := group[slices.IndexFunc(group, func(op difflib.OpCode) bool { return op.Tag != 'e' })]; op.Tag == 'd' {
			hunk.Path = a.pathTo(op.I1 + 1)
		} else if before != nil {
			hunk.Path = b.pathTo(op.J1 + 1)
		}
		hunks = append(hunks, hunk)
	}
	return hunks, nil
}

func lineRange(from, to int) string {
	if from == to {
		return fmt.Sprintf("%d,0", from)
	}
	return fmt.Sprintf("%d,%d", from+1, to-from)
}

// pathTo names the objects that hold a line. The keys are sorted, so a container's name can be far from what changed in it.
func (d document) pathTo(line int) string {
	var path strings.Builder
	for node := d.root.Content[0]; ; {
		step, child := childAt(node, line)
		if child == nil || child.Kind == yamlv3.ScalarNode {
			return strings.TrimPrefix(path.String(), ".")
		}
		path.WriteString(step)
		node = child
	}
}

// childAt returns the last member of a mapping or a list that begins at or before a line.
func childAt(node *yamlv3.Node, line int) (step string, child *yamlv3.Node) {
	for i, member := range node.Content {
		switch {
		case member.Line > line:
		case node.Kind == yamlv3.SequenceNode:
			named := struct{ Name string }{Name: fmt.Sprint(i)}
			_ = member.Decode(&named) // an item with no name keeps its index
			step, child = "["+named.Name+"]", member
		case i%2 == 0:
			step, child = "."+member.Value, node.Content[i+1]
		}
	}
	return step, child
}
