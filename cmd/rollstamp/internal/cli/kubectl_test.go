package cli

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// These tests hold the CLI to kubectl's own packages, which it does not import.

func TestTheCLIImportsNothingThatIsSlowToInitialize(t *testing.T) {
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../..").Output()
	require.NoError(t, err)
	imported := strings.Fields(string(listed))
	require.Contains(t, imported, "k8s.io/client-go/rest")
	for _, slow := range []string{
		"k8s.io/client-go/kubernetes/scheme", "k8s.io/apimachinery/pkg/util/managedfields", // internal/kube/typed has clients without these
		"github.com/prometheus/client_golang/prometheus", "github.com/distribution/reference",
	} {
		assert.False(t, slices.Contains(imported, slow), "the CLI imports %s", slow)
	}
}

func TestConnectionFlagsMeanWhatKubectlsDo(t *testing.T) {
	folder := t.TempDir()
	kubeconfig, file := filepath.Join(folder, "config"), filepath.Join(folder, "pem")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	require.NoError(t, os.WriteFile(kubeconfig, []byte(`
current-context: a
contexts: [{name: a, context: {cluster: a, user: a}}, {name: b, context: {cluster: b, user: b, namespace: shop}}]
clusters: [{name: a, cluster: {server: "https://a.example.com"}}, {name: b, cluster: {server: "https://b.example.com"}}]
users: [{name: a, user: {token: a}}, {name: b, user: {token: b}}]`), 0o600))
	for _, arguments := range []string{
		"", "--context b", "--cluster b --user b -n web", "-s https://c.example.com --insecure-skip-tls-verify --token c --disable-compression",
		"--as ann --as-uid 7 --as-group x,y --as-group z --as-user-extra k=1=2 --as-user-extra k=3 --as-user-extra none",
		"--certificate-authority FILE --client-certificate FILE --client-key FILE --tls-server-name c",
	} {
		ours, kubectl := newKubeFlags(), genericclioptions.NewConfigFlags(true)
		kubectl.CacheDir, kubectl.Timeout = nil, nil
		var spellings [2][]string
		for i, add := range []func(*pflag.FlagSet){ours.addFlags, kubectl.AddFlags} {
			flags := pflag.NewFlagSet("", pflag.ContinueOnError)
			add(flags)
			flags.VisitAll(func(f *pflag.Flag) { spellings[i] = append(spellings[i], f.Name+" "+f.Shorthand+" "+f.NoOptDefVal) })
			require.NoError(t, flags.Parse(append(strings.Fields(strings.ReplaceAll(arguments, "FILE", file)), "--kubeconfig", kubeconfig)))
		}
		require.Equal(t, spellings[1], spellings[0])

		want, err := kubectl.ToRESTConfig()
		require.NoError(t, err)
		wantNamespace, _, err := kubectl.ToRawKubeConfigLoader().Namespace()
		require.NoError(t, err)
		got, namespace, err := (&app{kube: ours}).current()
		require.NoError(t, err)
		assert.Equal(t, want, got, arguments)
		assert.Equal(t, wantNamespace, namespace, arguments)
	}
}

func TestOutputFormatsPrintWhatKubectlsDo(t *testing.T) {
	list := &v1.RolloutRecordList{Items: []v1.RolloutRecord{{ObjectMeta: metav1.ObjectMeta{Name: "01A"}}}}
	list.SetGroupVersionKind(v1.GroupVersion.WithKind("RolloutRecordList"))
	path, template := filepath.Join(t.TempDir(), "jsonpath"), filepath.Join(t.TempDir(), "template")
	require.NoError(t, os.WriteFile(path, []byte("{.items[0].metadata.name}\n"), 0o600))
	require.NoError(t, os.WriteFile(template, []byte("{{.kind}}\n"), 0o600))
	for _, format := range []string{
		"json", "JSON", "yaml", "kyaml", "jsonpath={.kind}={.missing}", "jsonpath-as-json={.items[*].metadata.name}", "jsonpath-file=" + path,
		"go-template={{.kind}}{{.missing}}", "template={{.kind}}", "go-template-file=" + template, "templatefile=" + template,
		"csv", "json=", "jsonpath", "jsonpath=", "jsonpath={", "go-template={{", "jsonpath-file=/missing",
	} {
		flags := genericclioptions.NewPrintFlags("")
		flags.OutputFormat = &format
		kubectl, refused := flags.ToPrinter()
		ours, err := structuredPrinter(format)
		if refused != nil {
			require.Error(t, err, format)
			continue
		}
		require.NoError(t, err, format)
		var want, got bytes.Buffer
		require.NoError(t, kubectl.PrintObj(list, &want), format)
		require.NoError(t, ours.PrintObj(list, &got), format)
		assert.Equal(t, want.String(), got.String(), format)
	}
}
