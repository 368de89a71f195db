//go:build integration

package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

func TestOnlyTheActorClaimsAndNothingIsOverwritten(t *testing.T) {
	s := parallel(t)
	s.Grant("edit", "ann", "bob")
	const odd = `a,b=c\ "é"`
	id := s.Wait(s.Apply(app{Image: s.Image(1)}, "--as=ann"), "--as=ann", "--claim", "note="+odd).Ends(v1.StateSucceeded).Name
	joined := s.Apply(app{Image: s.Image(1), MinReadySeconds: 1}, "--as=ann")
	s.Wait(joined, "--as=ann", "--claim", "joined=yes").Ends(v1.StateSucceeded)

	claim := func(user, id string, claims v1.Claims) error {
		// The name in the request is not the caller's to choose.
		return clientAs(t, user).Claim(t.Context(), s.Namespace, id, "ann", claims)
	}
	require.True(t, apierrors.IsForbidden(claim("bob", id, v1.Claims{"x": "y"})))
	require.True(t, apierrors.IsForbidden(claim("ann", s.ID(joined), v1.Claims{"x": "y"})))
	require.True(t, apierrors.IsConflict(claim("ann", id, v1.Claims{"note": "other", "x": "y"})))
	require.True(t, apierrors.IsBadRequest(claim("ann", id, v1.Claims{"x": strings.Repeat("y", 513)})))
	require.NoError(t, claim("ann", id, v1.Claims{"note": odd}))
	many := v1.Claims{}
	for i := range 16 {
		many[fmt.Sprint("key", i)] = "value"
	}
	require.ErrorContains(t, claim("ann", id, many), "at most 16 claims")

	require.Equal(t, v1.Claims{"note": odd}, s.Status(v1.StateSucceeded, id).Status.Claims)
	require.Contains(t, s.Must(s.Rollstamp("history", "--claim", "note="+odd)), id)
	require.Empty(t, s.Must(s.Rollstamp("history", "--claim", "note=a")))
	require.Regexp(t, `Claimed: +note=a,b`, s.Must(s.Rollstamp("describe", id)))
}

func TestClaimsThatAreRefusedChangeNoVerdict(t *testing.T) {
	s := parallel(t)
	s.Grant("view", "ann")
	records, said := s.Wait(s.Apply(app{Image: s.Image(1)}), "--as=ann", "--claim", "a=b").Exits(0)
	require.Empty(t, records[0].Status.Claims)
	require.Contains(t, said, "no claims were attached")
}
