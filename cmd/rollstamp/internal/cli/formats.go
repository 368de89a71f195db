package cli

import (
	"fmt"
	"strings"

	"k8s.io/cli-runtime/pkg/printers"
)

// structuredPrinter returns the printer that `kubectl get` has for a value of -o. See [kubeFlags] for why genericclioptions does not choose it.
func structuredPrinter(format string) (printers.ResourcePrinter, error) {
	switch strings.ToLower(format) {
	case "json":
		return &printers.JSONPrinter{}, nil
	case "yaml":
		return &printers.YAMLPrinter{}, nil
	case "kyaml":
		return &printers.KYAMLPrinter{}, nil
	case formatName:
		return &printers.NamePrinter{ShortOutput: true}, nil
	}
	name, template, _ := strings.Cut(format, "=")
	var parse func(template string) (printers.ResourcePrinter, error)
	switch name {
	case "jsonpath", "jsonpath-file", "jsonpath-as-json":
		parse = func(template string) (printers.ResourcePrinter, error) {
			p, err := printers.NewJSONPathPrinter(template)
			if err == nil {
				p.AllowMissingKeys(true).EnableJSONOutput(name == "jsonpath-as-json")
			}
			return p, err
		}
	case "go-template", "go-template-file", "template", "templatefile":
		parse = func(template string) (printers.ResourcePrinter, error) {
			p, err := printers.NewGoTemplatePrinter([]byte(template))
			if err == nil {
				p.AllowMissingKeys(true)
			}
			return p, err
		}
	default:
		return nil, fmt.Errorf("-o takes wide, json, yaml, name or jsonpath=TEMPLATE, not %q", format)
	}
	if template == "" {
		return nil, fmt.Errorf("-o %s needs its template after an equals sign", name)
	} else if strings.HasSuffix(name, "file") {
		text, err := readSmall(template)
		if err != nil {
			return nil, err
		}
		template = text
	}
	p, err := parse(template)
	if err != nil {
		return nil, fmt.Errorf("cannot use the template of -o %s: %w", name, err)
	}
	return p, nil
}
