package ci

import (
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
)

type (
	junitSuites struct {
		XMLName xml.Name   `xml:"testsuites"`
		Suite   junitSuite `xml:"testsuite"`
	}
	junitSuite struct {
		Name     string      `xml:"name,attr"`
		Tests    int         `xml:"tests,attr"`
		Failures int         `xml:"failures,attr"`
		Errors   int         `xml:"errors,attr"`
		Skipped  int         `xml:"skipped,attr"`
		Cases    []junitCase `xml:"testcase"`
	}
	junitCase struct {
		Class   string     `xml:"classname,attr"`
		Name    string     `xml:"name,attr"`
		Seconds string     `xml:"time,attr,omitempty"`
		Failure *junitNote `xml:"failure"`
		Error   *junitNote `xml:"error"`
		Skipped *junitNote `xml:"skipped"`
		Output  string     `xml:"system-out,omitempty"`
	}
	junitNote struct {
		Message string `xml:"message,attr"`
		Text    string `xml:",chardata"`
	}
)

// WriteJUnit writes a test case for each rollout, named for its workload so that runs can be compared.
func WriteJUnit(path string, report Report) error {
	suite := junitSuite{Name: "rollstamp"}
	for _, r := range report.Rollouts {
		c := junitCase{Class: r.Namespace, Name: r.Workload, Seconds: fmt.Sprintf("%.3f", r.Took.Seconds())}
		switch note := (&junitNote{Message: r.State, Text: r.Sentence}); {
		case r.Aside:
			c.Name, c.Skipped = c.Name+" "+r.ID, note
			suite.Skipped++
		case !r.Passed:
			c.Failure = note
			suite.Failures++
		default:
			c.Output = r.Sentence
		}
		suite.Cases = append(suite.Cases, c)
	}
	if report.Error != "" {
		suite.Cases = append(suite.Cases, junitCase{Class: "rollstamp", Name: "rollstamp", Error: &junitNote{Message: report.Error, Text: report.Error}})
		suite.Errors++
	}
	suite.Tests = len(suite.Cases)

	encoded, err := xml.MarshalIndent(junitSuites{Suite: suite}, "", "  ")
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o777)
	}
	if err == nil {
		err = os.WriteFile(path, fmt.Appendf(nil, "%s%s\n", xml.Header, encoded), 0o666)
	}
	if err != nil {
		return fmt.Errorf("cannot write the JUnit report: %w", err)
	}
	return nil
}
