package kinds

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/ext"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
)

const (
	// costLimit is the API server's limit for one validation rule. timeLimit covers the functions that have no cost.
	costLimit = 1_000_000
	timeLimit = time.Second
	// interruptEvery is after how many steps of a loop the time is checked.
	interruptEvery = 100
)

// compile returns the checks in the order in which they are tried.
// That is Flux's order. held comes before current, since a paused workload often calls itself ready.
func (c customKind) compile() (checks []verdict.Check, err error) {
	// These are the options and libraries of Flux's healthCheckExprs.
	env, err := cel.NewEnv(
		cel.HomogeneousAggregateLiterals(), cel.EagerlyValidateDeclarations(true), cel.DefaultUTCTimeZone(true),
		cel.CrossTypeNumericComparisons(true), cel.OptionalTypes(), ext.Strings(), ext.Sets(), ext.Encoders(),
	)
	if err != nil {
		return nil, err
	}
	for _, check := range []verdict.Check{
		{Name: "inProgress", Text: c.InProgress, State: v1.StateProgressing},
		{Name: "failed", Text: c.Failed, State: v1.StateFailed},
		{Name: "held", Text: c.Held, State: v1.StateHeld},
		{Name: "current", Text: c.Current, State: v1.StateSucceeded},
	} {
		if strings.TrimSpace(check.Text) == "" {
			continue
		}
		// It is parsed and not type-checked, since its variables are whatever top-level fields an object has.
		parsed, issues := env.Parse(check.Text)
		if issues.Err() != nil {
			first := issues.Errors()[0]
			return nil, fmt.Errorf("%s, line %d, column %d: %s", check.Name, first.Location.Line(), first.Location.Column()+1, first.Message)
		}
		program, err := env.Program(parsed, cel.CostLimit(costLimit), cel.InterruptCheckFrequency(interruptEvery))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", check.Name, err)
		}
		check.Holds = func(object *unstructured.Unstructured) (bool, error) { return evaluate(program, object) }
		checks = append(checks, check)
	}
	return checks, nil
}

func evaluate(program cel.Program, object *unstructured.Unstructured) (bool, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeLimit)
	defer cancel()
	value, _, err := program.ContextEval(ctx, object.Object)
	if err != nil {
		return false, err
	}
	holds, isBool := value.(types.Bool)
	if !isBool {
		return false, fmt.Errorf("it gives a %s, and not true or false", value.Type().TypeName())
	}
	return bool(holds), nil
}
