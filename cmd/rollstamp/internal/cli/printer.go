package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/printers"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/wording"
)

const (
	formatWide = "wide"
	formatName = "name"
)

// printer writes records as kubectl would.
type printer struct {
	format    string
	noHeaders bool
	// structured is set for the formats that print one list.
	structured  printers.ResourcePrinter
	withCommits bool
	// columns is the tab writer, which is kept so that column widths stay the same across pages.
	columns interface {
		io.Writer
		Flush() error
	}
	// buffer is under columns, which writes each cell by itself.
	buffer *bufio.Writer
}

func (p *printer) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&p.format, "output", "o", "", "wide, json, yaml, name, or jsonpath=TEMPLATE")
	cmd.Flags().BoolVar(&p.noHeaders, "no-headers", false, "leave out the table's header")
	completeFlag(cmd, "output", formatWide, "json", "yaml", formatName)
}

func (p *printer) validate() (err error) {
	if p.isTable() || p.format == formatName {
		return nil
	}
	p.structured, err = structuredPrinter(p.format)
	return err
}

func (p *printer) isTable() bool { return p.format == "" || p.format == formatWide }

// forPeople reports whether the output may hold sentences.
func (p *printer) forPeople() bool { return p.isTable() && !p.noHeaders }

func (p *printer) print(out io.Writer, records []v1.RolloutRecord, withNamespace bool, now time.Time) error {
	return p.printList(out, &v1.RolloutRecordList{Items: records}, func(records []v1.RolloutRecord) *metav1.Table { return wording.Table(records, now) }, withNamespace)
}

// printList gives a table its header only the first time.
func (p *printer) printList(out io.Writer, list *v1.RolloutRecordList, tabulate func([]v1.RolloutRecord) *metav1.Table, withNamespace bool) error {
	switch {
	case p.structured != nil:
		list := &v1.RolloutRecordList{Coverage: list.Coverage, Items: append([]v1.RolloutRecord{}, list.Items...)}
		list.SetGroupVersionKind(v1.GroupVersion.WithKind("RolloutRecordList"))
		for i := range list.Items {
			list.Items[i].SetGroupVersionKind(v1.GroupVersion.WithKind("RolloutRecord"))
		}
		return p.structured.PrintObj(list, out)
	case p.format == formatName:
		for _, r := range list.Items {
			if r.Name != "" {
				fmt.Fprintf(out, "rolloutrecord.%s/%s\n", v1.GroupVersion.Group, r.Name)
			}
		}
		return nil
	}
	table := tabulate(list.Items)
	// The first page decides the columns.
	if p.withCommits = p.withCommits || (p.columns == nil && slices.ContainsFunc(list.Items, hasSource)); p.withCommits {
		showCommits(table)
	}
	if len(list.Items) > 0 && list.Items[0].Spec.Cluster != "" {
		addPlaces(table, withNamespace)
		withNamespace = false
	}
	for _, row := range table.Rows {
		for i, cell := range row.Cells {
			if cell == "" {
				row.Cells[i] = "<none>"
			} else if text, ok := cell.(string); ok {
				row.Cells[i] = printable(text)
			}
		}
	}
	options := printers.PrintOptions{Wide: p.format == formatWide, NoHeaders: p.noHeaders || p.columns != nil, WithNamespace: withNamespace}
	if len(table.Rows) == 0 {
		return nil
	} else if p.columns == nil {
		p.buffer = bufio.NewWriter(out)
		p.columns = printers.GetNewTabWriter(p.buffer)
	}
	return errors.Join(printers.NewTablePrinter(options).PrintObj(table, p.columns), p.columns.Flush(), p.buffer.Flush())
}

// addPlaces prepends a Cluster column and, if wanted, a Namespace column. kubectl's printer would put its own Namespace column before Cluster.
func addPlaces(table *metav1.Table, withNamespace bool) {
	columns := []metav1.TableColumnDefinition{{Name: "Cluster", Type: "string"}, {Name: "Namespace", Type: "string"}}
	if !withNamespace {
		columns = columns[:1]
	}
	table.ColumnDefinitions = slices.Concat(columns, table.ColumnDefinitions)
	for i, row := range table.Rows {
		r := row.Object.Object.(*v1.RolloutRecord)
		table.Rows[i].Cells = slices.Concat([]any{r.Spec.Cluster, r.Namespace}[:len(columns)], row.Cells)
	}
}
