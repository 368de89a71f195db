package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// plant is a bug that shows that the check can fail. It goes in through a build overlay, and no file is changed.
type plant struct {
	file, sound, broken string
	found               promise
}

var plants = map[string]plant{
	"ignores-availability": {"internal/rollout/verdict/trail.go", " && s.Available >= s.Wanted", "", noFalseSuccess},
	"trusts-the-clock":     {"internal/eventloop/judge.go", "offset-t.ClockOffset", "0", noFalseFailure},
	"credits-the-last":     {"internal/rollout/engine/writes.go", "missed := fromTrail(told, w, now)", "told.Actor = signed.Actor; missed := fromTrail(told, w, now)", rightActor},
	"hides-pull-errors":    {"internal/rollout/verdict/container.go", `"ErrImagePull":`, `"":`, noMissedProblem},
	"blames-old-pods":      {"internal/rollout/verdict/problems.go", "range c.fresh {\n\t\tif !c.available(p)", "range slices.Concat(c.fresh, c.old) {\n\t\tif !c.available(p)", realProblem},
	"fails-in-silence":     {"internal/rollout/verdict/open.go", "d.noteProblems(c.causes())", "d.noteProblems(nil)", hasACause},
	"fails-on-a-retry":     {"internal/rollout/verdict/kind_job.go", "\tfor _, condition := range j.Status.Conditions {", "\tif j.Status.Failed > 0 {\nr.State, r.Reason = v1.StateFailed, v1.ReasonJobFailed\n}\nfor _, condition := range j.Status.Conditions {", noFalseFailure},
	"drops-the-trail":      {"internal/rollout/stamp/stamp.go", "maxTrail = 8", "maxTrail = 1", oneRecord},
}

func plantNames() string { return strings.Join(slices.Sorted(maps.Keys(plants)), ", ") }

func (p plant) source(root string) ([]byte, error) {
	source, err := os.ReadFile(filepath.Join(root, p.file))
	if err == nil && bytes.Count(source, []byte(p.sound)) != 1 {
		err = fmt.Errorf("%s does not have %q exactly once", p.file, p.sound)
	}
	return bytes.Replace(source, []byte(p.sound), []byte(p.broken), 1), err
}

// buildPlanted puts both programs into a folder.
func buildPlanted(ctx context.Context, root, dir, planted string) error {
	p, known := plants[planted]
	if !known {
		return fmt.Errorf("-plant takes one of %s", plantNames())
	}
	source, err := p.source(root)
	if err := errors.Join(err, os.WriteFile(filepath.Join(dir, "planted.go"), source, 0o600)); err != nil {
		return err
	}
	overlay := struct{ Replace map[string]string }{map[string]string{filepath.Join(root, p.file): filepath.Join(dir, "planted.go")}}
	encoded, err := json.Marshal(overlay)
	if err := errors.Join(err, os.WriteFile(filepath.Join(dir, "overlay.json"), encoded, 0o600)); err != nil {
		return err
	}
	if output, err := exec.CommandContext(ctx, "go", "build", "-C", root, "-overlay", filepath.Join(dir, "overlay.json"), "-o", dir, "./cmd/...").CombinedOutput(); err != nil {
		return fmt.Errorf("building: %w\n%s", err, output)
	}
	return nil
}
