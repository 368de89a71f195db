package store

import (
	"errors"

	"github.com/klauspost/compress/s2"

	"github.com/rollstamp/rollstamp/internal/fastjson"
)

// maxValueBytes is far above any value, and keeps a damaged length from taking all memory.
const maxValueBytes = 16 << 20

// phrases is the compression dictionary: text that most values share. It about halves their size.
// It is part of the storage format, and must never change.
const phrases = `{"time":"","gap":{"reason":"Unobserved","from":"","to":""}}{"checkpoint":{"position":,"link":"","key":"ed25519:","signature":"` +
	`"pruned":{"before":"","rollouts":,"positions":[` +
	`"type":"ProblemAppeared""type":"ProblemCleared","problem":{"type":"ImagePull","reason":"ErrImagePull","message":"container ","container":"","pod":"","node":"","since":"` +
	`"state":"Failed","reason":"ProgressDeadlineExceeded","message":"no progress for "state":"Superseded","reason":"Replaced","message":" replaced it with , in rollout "supersededBy":"` +
	`"type":"Observed","reason":"Scaled","message":"it was scaled"MetadataChanged"its metadata changed"},"routine":true}"type":"Joined","id":"01"type":"Attributed"` +
	`"type":"Claimed","claims":{"commit":"","job-url":"https://","run-id":"` +
	`"type":"Drained","message":"the last old pod is gone"}}"type":"WorkloadDeleted","message":"the workload was deleted"}}"StatefulSet""DaemonSet""cause":"Create"` +
	`{"record":"01","namespace":"","spec":{"workload":{"kind":"Deployment","name":"","uid":"","namespaceUID":""},"cause":"Template","generation":,"images":["` +
	`"],"templateDigest":"","previous":"01","previousImages":[""],"changedPaths":["spec.containers[].image"],"changeCause":"",` +
	`"labels":{"app.kubernetes.io/instance":"","app.kubernetes.io/managed-by":"Helm","app.kubernetes.io/name":"","app.kubernetes.io/version":"","helm.sh/chart":"` +
	`"},"owners":[{"kind":"Helm release","name":""}],"actor":{"username":"system:serviceaccount:","groups":["system:serviceaccounts","system:serviceaccounts:",` +
	`"system:authenticated"],"credentialID":"JTI=X509SHA256=","fieldManager":"kubectl-client-side-apply"},"startedAt":"20Z"},` +
	`"event":{"sequence":1,"time":"20Z","type":"Started","state":"Progressing","reason":"Started","generation":,"specDigest":"` +
	`Z","type":"Progress","pods":{"wanted":Z","type":"Running","running":[{"image":"","digest":"sha256:"}]}}` +
	`Z","type":"StateChanged","state":"Succeeded","reason":"Complete","message":" pods are updated and available; old pod is terminating",` +
	`"pods":{"wanted":1,"updated":1,"ready":1,"available":1,"old":0,"terminating":0}}}` +
	`{"status":{"state":"Succeeded","reason":"Complete","message":"","finishedAt":"20Z","drainedAt":"20Z","pods":{"wanted":},"ran":[{"image":"` +
	`"}],"observedGeneration":,"specDigest":""},"events":,"stored":,"tallies":{"major":[],"minor":[],"version":,"touched":,"runningSince":{"position":,"time":` +
	`{"record":"01","event":{"sequence":`

var dictionary = s2.MakeDictManual([]byte(phrases), 0)

// pack compresses text, and appends the result to a slice.
func pack(to, text []byte) []byte { return append(to, dictionary.Encode(nil, text)...) }

var errLength = errors.New("its length is garbled")

// unpack reads a value of either format.
func unpack(packed []byte) ([]byte, error) {
	if len(packed) > 0 && packed[0] == markTight {
		return unpackTight(packed[1:])
	}
	return decompress(dictionary, packed)
}

func decompress(with *s2.Dict, compressed []byte) ([]byte, error) {
	if size, err := s2.DecodedLen(compressed); err != nil || size > maxValueBytes {
		return nil, errLength
	}
	return with.Decode(nil, compressed)
}

func unpackJSON(packed []byte, into any) error {
	text, err := unpack(packed)
	if err != nil {
		return err
	}
	return fastjson.Unmarshal(text, into)
}
