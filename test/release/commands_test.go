//go:build integration

package release

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	commandList = regexp.MustCompile(`(?m)^[\w ]*Commands:\n((?:  .*\n)+)`)
	commandName = regexp.MustCompile(`(?m)^  (\S+)`)
	// The groups are the shorthand, the name, the type with any value for a bare flag, and the default.
	flagLine = regexp.MustCompile(`(?m)^ {2}(?:(-\w),| {3}) (--[\w-]+)( \S+)? {2,}.*?( \(default [^:].*\))?$`)
)

// hiddenFlags are kubectl's connection flags, which the CLI takes and leaves out of its help.
var hiddenFlags = strings.Fields(`--as=a --as-group=a --as-uid=a --as-user-extra=a=b --certificate-authority=a --client-certificate=a --client-key=a
	--cluster=a --disable-compression --insecure-skip-tls-verify --server=a -s=a --tls-server-name=a --token=a --user=a`)

func TestCommandsAndFlags(t *testing.T) {
	withEachRelease(t, func(r release) {
		r.requireListed("commands.txt", slices.Concat(r.describeCommand("rollstamp"), r.describeCommand("rollstamp-server")))
		r.Must(r.Rollstamp(append([]string{"wait", "--help"}, hiddenFlags...)...))
		r.Must(r.Rollstamp("history", "--help", "--label=another-name=for-selector"))
	})
}

// describeCommand states a command's flags and the words that they take, and the same of its subcommands.
func (r release) describeCommand(words ...string) []string {
	run := func(args ...string) string {
		return r.Must(r.Command("", filepath.Join(bin, words[0]), args...).Result())
	}
	command, help := strings.Join(words, " "), run(slices.Concat(words[1:], []string{"--help"})...)
	facts := []string{command}
	for _, flag := range flagLine.FindAllStringSubmatch(help, -1) {
		facts = append(facts, command+" "+flag[2]+flag[3]+flag[4])
		if flag[1] != "" {
			facts = append(facts, command+" "+flag[1]+" is "+flag[2])
		}
		if slices.Contains([]string{"--output", "--ok", "--for", "--state", "--cause", "--by"}, flag[2]) {
			for _, word := range lines(r, run(slices.Concat([]string{"__completeNoDesc"}, words[1:], []string{flag[2], ""})...)) {
				// The last line is for the shell.
				if !strings.HasPrefix(word, ":") {
					facts = append(facts, command+" "+flag[2]+" takes "+word)
				}
			}
		}
	}
	for _, list := range commandList.FindAllStringSubmatch(help, -1) {
		for _, name := range commandName.FindAllStringSubmatch(list[1], -1) {
			facts = append(facts, r.describeCommand(slices.Concat(words, name[1:])...)...)
		}
	}
	return facts
}

func TestTheActionsInputsAndOutputs(t *testing.T) {
	withEachRelease(t, func(r release) {
		action, err := os.ReadFile(filepath.Join(tools.Root, "action.yml"))
		require.NoError(r, err)
		promised := regexp.MustCompile(`^\[0\]\.(inputs\.[^.]+\.(required|default)|outputs\.[^.]+\.value) `)
		r.requireListed("action.txt", slices.DeleteFunc(values(r, string(action)), func(fact string) bool { return !promised.MatchString(fact) }))
	})
}
