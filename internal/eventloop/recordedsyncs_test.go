package eventloop

// elevenCommits were pushed under both tools. 03 changes only a README, 05 is empty, and 06 is pushed together with 07.
// A person then sets another image, which the tool puts back. 08 is malformed YAML, 10 has -1 replicas, and 11 reverts that.
func elevenCommits(kind, unrendered string) []string {
	return []string{
		kind + " 01 Applied, web app:v1 of 01 Succeeded",
		kind + " 02 Applied, web app:v2 of 02 Succeeded",
		kind + " 03 Unchanged, web app:v2 of 02 Succeeded",
		kind + " 04 Applied, web broken:1 of 04 Failed",
		kind + " 05 Unchanged, web broken:1 of 04 Failed",
		kind + " 07 Applied, web app:v4 of 07 Succeeded",
		kind + " " + unrendered,
		kind + " 09 Applied, web app:v5 of 09 Succeeded",
		kind + " 10 SyncFailed",
		kind + " 11 Unchanged, web app:v5 of 09 Succeeded",
	}
}

// recordedSyncs has the lines of [syncOutcomes] for each recording.
var recordedSyncs = map[string][]string{
	"argocd-commits": elevenCommits("Application", "-- RenderFailed"),
	"flux-commits":   elevenCommits("Kustomization", "08 SyncFailed"),
	// A PreSync hook and two waves. The hook of 02 fails, and 03 breaks the second wave.
	"argocd-waves": {
		"Application 01 Applied, migrate app:v1 of 01 Succeeded, web app:v1 of 01 Succeeded, api app:v1 of 01 Succeeded",
		"Application 02 SyncFailed, migrate app:v1 of 02 Failed",
		"Application 03 Applied, migrate app:v1 of 03 Succeeded, web app:v3 of 03 Succeeded, api broken:1 of 03 Failed",
		"Application 04 Applied, migrate app:v1 of 04 Succeeded, api app:v3 of 04 Succeeded",
	},
	// kubectl starts each sync by the branch's name. The second begins with the result of the first still in the status.
	"argocd-manual": {
		"Application 01 Applied, web app:v1 of 01 Succeeded",
		"Application 02 Skipped",
		"Application 03 Applied, web app:v3 of 03 Succeeded",
	},
	"argocd-window": {"Application 01 AwaitingSync"},
	// The Kustomization waits for health. It is suspended before 04 and then resumed, and 05 removes its folder.
	"flux-health": {
		"Kustomization 01 Applied, web app:v1 of 01 Succeeded",
		"Kustomization 02 Applied, web broken:1 of 02 Failed",
		"Kustomization 03 Applied, web app:v2 of 03 Succeeded",
		"Kustomization 04 Applied, web app:v3 of 04 Succeeded",
		"Kustomization 05 SyncFailed",
	},
	// The HelmRelease has its chart from the same repository. 02 changes a value, 03 a README and 04 the chart. The hook of 05 fails, and 06 is empty.
	// Helm rolls 07 back. 09 breaks the Kustomization, and 10 reverts that.
	"flux-helm": {
		"Kustomization 01 Unchanged", "HelmRelease 01 Applied, web app:v1 of 01 Succeeded",
		"Kustomization 02 Unchanged", "HelmRelease 02 Applied, migrate app:v1 of 02 Succeeded, web app:v2 of 02 Succeeded",
		"Kustomization 03 Unchanged", "HelmRelease 03 Unchanged, web app:v2 of 02 Succeeded",
		"Kustomization 04 Unchanged", "HelmRelease 04 Applied, migrate app:v1 of 04 Succeeded, web app:v2 of 04 Succeeded",
		"Kustomization 05 Unchanged", "HelmRelease 05 SyncFailed, migrate app:v1 of 05 Failed",
		"Kustomization 06 Unchanged", "HelmRelease 06 SyncFailed",
		"Kustomization 07 Unchanged", "HelmRelease 07 SyncFailed, migrate app:v1 of 07 Succeeded, web broken:1 of 07 Superseded",
		"Kustomization 08 Unchanged", "HelmRelease 08 Applied, migrate app:v1 of 08 Succeeded, web app:v4 of 08 Succeeded",
		"Kustomization 09 SyncFailed", "HelmRelease 09 SyncFailed",
		"Kustomization 10 Unchanged", "HelmRelease 10 Unchanged, web app:v4 of 08 Succeeded",
	},
}
