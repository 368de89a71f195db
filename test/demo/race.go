package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/rollstamp/rollstamp/test/internal/programs"
)

const web = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: app
          image: shop/web:1.0
          readinessProbe: {httpGet: {port: 80}}
`

// pipeline pushes an image, and then asks both tools how that went.
type pipeline struct {
	user, image, story string
	// These make the story come true however slow the machine is: how long its pods take to start, and how long they may.
	startSeconds, deadlineSeconds int
	// want is the exit code that the story calls for.
	want               int
	reply              string
	rollstamp, kubectl <-chan outcome
}

func race(ctx context.Context, sh shell) error {
	if err := sh.run(ctx, "", "kubectl", "create", "rolebinding", "pipelines", "--clusterrole=edit", "--user=alice", "--user=bob", "--user=carol").err(); err != nil {
		return err
	}
	created := sh.run(ctx, web, "kubectl", "apply", "-f", "-", "-o", "json")
	if err := sh.run(ctx, created.stdout, "rollstamp", "wait", "-f", "-").err(); err != nil {
		return fmt.Errorf("%w\n%s", err, created.stderr)
	}
	fmt.Print("\ndeployment/web runs shop/web:1.0. Three pipelines now push to it.\n\n")

	alice := &pipeline{user: "alice", image: "shop/web:1.1", story: "and is overtaken before its pods are ready", startSeconds: 300, deadlineSeconds: 600, want: 11}
	bob := &pipeline{user: "bob", image: "shop/web:1.2", story: "a moment later; it rolls out, but his pipeline is slow to ask", startSeconds: 2, deadlineSeconds: 600, want: 0}
	carol := &pipeline{user: "carol", image: "shop/web:broken", story: "next, which cannot be pulled", deadlineSeconds: 5, want: 10}
	if err := alice.push(ctx, sh); err != nil {
		return err
	}
	alice.ask(ctx, sh)
	if err := bob.push(ctx, sh); err != nil {
		return err
	}
	told := map[*pipeline][2]outcome{alice: {<-alice.rollstamp, <-alice.kubectl}}
	if err := carol.push(ctx, sh); err != nil {
		return err
	}
	carol.ask(ctx, sh)
	bob.ask(ctx, sh)
	for _, p := range []*pipeline{bob, carol} {
		told[p] = [2]outcome{<-p.rollstamp, <-p.kubectl}
	}
	return report([]*pipeline{alice, bob, carol}, told)
}

func (p *pipeline) push(ctx context.Context, sh shell) error {
	fmt.Printf("  %s pushes %s %s\n", p.user, p.image, p.story)
	patch := fmt.Sprintf(`{"spec": {"progressDeadlineSeconds": %d, "template": {"spec": {"containers": [
		{"name": "app", "image": %q, "readinessProbe": {"initialDelaySeconds": %d}}]}}}}`, p.deadlineSeconds, p.image, p.startSeconds)
	pushed := sh.run(ctx, "", "kubectl", "patch", "deploy/web", "-p", patch, "-o", "json", "--as", p.user)
	p.reply = pushed.stdout
	return pushed.err()
}

func (p *pipeline) ask(ctx context.Context, sh shell) {
	p.rollstamp = sh.start(ctx, p.reply, "rollstamp", "wait", "-f", "-", "--timeout=2m", "--as", p.user)
	p.kubectl = sh.start(ctx, "", "kubectl", "rollout", "status", "deploy/web", "--timeout=2m", "--as", p.user)
}

func report(pipelines []*pipeline, told map[*pipeline][2]outcome) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "PIPELINE\tPUSHED\tROLLSTAMP WAIT\tKUBECTL ROLLOUT STATUS")
	sentences := ""
	for _, p := range pipelines {
		ours, theirs := told[p][0], told[p][1]
		if ours.code != p.want {
			return fmt.Errorf("%s should have got exit %d, and got %d: %s%s", p.user, p.want, ours.code, ours.stderr, ours.stdout)
		}
		// The sentence on the rollout follows the table.
		_, afterTable, _ := strings.Cut(ours.stdout, "\n\n")
		sentence, _, _ := strings.Cut(afterTable, "\n")
		state, _, _ := strings.Cut(sentence, ":")
		said := "succeeded"
		if theirs.code != 0 {
			said = "failed"
		}
		if (theirs.code == 0) != (ours.code == 0) {
			said += ", which is wrong"
		}
		fmt.Fprintf(table, "%s\t%s\t%s (exit %d)\t%s (exit %d)\n", p.user, p.image, state, ours.code, said, theirs.code)
		sentences += fmt.Sprintf("\nWhat %s was told:\n  rollstamp: %s\n  kubectl:   %s\n", p.user, sentence, lastLine(theirs.stdout+theirs.stderr))
	}
	fmt.Println(sentences)
	return table.Flush()
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndex(text, "\n")+1:]
}

// shell runs kubectl and rollstamp against the demo's cluster.
type shell struct {
	set programs.Set
	dir string
}

type outcome struct {
	code           int
	stdout, stderr string
}

func (o outcome) err() error {
	if o.code != 0 {
		return fmt.Errorf("exit %d: %s", o.code, o.stderr)
	}
	return nil
}

func (sh shell) run(ctx context.Context, stdin, program string, args ...string) outcome {
	folder := sh.set.Folder
	if program == "rollstamp" {
		folder = filepath.Join(sh.set.Root, "bin")
	}
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, filepath.Join(folder, program), args...)
	cmd.Env = append(cmd.Environ(), "KUBECONFIG="+filepath.Join(sh.dir, "admin.kubeconfig"), "KUBECACHEDIR="+filepath.Join(sh.dir, "cache"))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return outcome{code: -1, stderr: err.Error()}
	}
	return outcome{code: cmd.ProcessState.ExitCode(), stdout: stdout.String(), stderr: stderr.String()}
}

func (sh shell) start(ctx context.Context, stdin, program string, args ...string) <-chan outcome {
	done := make(chan outcome, 1)
	go func() { done <- sh.run(ctx, stdin, program, args...) }()
	return done
}
