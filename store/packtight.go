package store

import (
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/s2"
)

// markTight begins a value that is packed tightly. Format 1 begins a value with its length, which is at least 2.
const markTight = 0

// tightPhrases is the dictionary of format 2, and must never change. Where two phrases begin alike, the encoder finds the later.
const tightPhrases = firstTightPhrase + phrases +
	`{"status":{"state":"Succeeded","reason":"Complete","message":"","finishedAt":"` + aTime + `","drainedAt":"` + aTime + `","pods":{"wanted":` +
	`"}],"observedGeneration":1,"spec` + aDigest + `"},"events":` +
	`"cause":"Template","generation":"],"template` + aDigest + `","previous":"` + aULID + `","previousImages":["` +
	`,"time":"` + aTime + `","type":"Progress","pods":{"wanted":` +
	`,"time":"` + aTime + `","type":"Drained","message":"the last old pod is gone"}}` +
	`"type":"StateChanged","state":"Held","reason":"Suspended","message":"the Job is suspended"}}` +
	`"type":"StateChanged","state":"Failed","reason":"JobFailed","message":"the Job failed; container  exited with code 1; Job has reached the specified backoff limit"}}` +
	`"problem":{"type":"Condition","reason":"BackoffLimitExceeded","message":"Job has reached the specified backoff limit","since":"` + aTime + `"}}}` +
	`"problem":{"type":"Crash","reason":"Error","message":"container "Unschedulable","message":"0/ nodes are available: Insufficient ` +
	`"NotStarted","message":"the kubelet on node  has yet to start the pod","pod":"` +
	`"type":"ProblemCleared","problem":{"type":"Starting","reason":"ContainerCreating","message":"container  is being created, which includes pulling ","container":"` +
	`,"time":"` + aTime + `","type":"ProblemAppeared","problem":{"type":"Starting","reason":"` +
	`","pod":"","node":"","waiting":true,"since":"` + aTime + `"}},"routine":true}` +
	`{"record":"` + aULID + `","namespace":"","spec":{"workload":{"kind":"Job","group":"batch","name":"` +
	`","uid":"` + aUID + `","namespaceUID":"` + aUID + `"},"cause":"Create","generation":1,"images":["` +
	`.dkr.ecr..amazonaws.com/-docker.pkg.dev/.azurecr.io/docker.io/library/ghcr.io/quay.io/` +
	`"],"template` + aDigest + `","labels":{"app.kubernetes.io/component":"","app.kubernetes.io/managed-by":"","app.kubernetes.io/name":"` +
	`"},"actor":{"username":"system:serviceaccount:","groups":["system:serviceaccounts","system:serviceaccounts:` +
	`","system:authenticated"],"credentialID":"JTI=` + aUID + `","fieldManager":"` +
	`"},"startedAt":"` + aTime + `"},"event":{"sequence":1,"time":"` + aTime + `","type":"Started","state":"Progressing","reason":"Started","generation":1,"spec` + aDigest + `"}}` +
	`,"time":"` + aTime + `","type":"Running"}}` +
	`"running":[{"image":"","digest":"sha256:` + aSHA256 + `"}]}}` +
	`"added":true,"formerDigest":"sha256:`

// firstTightPhrase is what the encoder tries first. It is a whole entry, and most others begin like it.
const firstTightPhrase = `{"record":"` + aULID + `","event":{"sequence":4,"time":"` + aTime +
	`","type":"StateChanged","state":"Succeeded","reason":"Complete","message":"the Job completed"}}`

var tightDictionary = s2.MakeDictManual([]byte(tightPhrases), 0)

// packTight is like pack, in format 2: the mark, the length of the digits, the digits, and the compressed outline.
func packTight(to, text []byte) []byte {
	// Most values fit these, and so make no garbage.
	var outlineRoom, compressedRoom [1280]byte
	var digitsRoom [256]byte
	outline, digits, ok := splitDigits(outlineRoom[:0], digitsRoom[:0], text)
	if !ok {
		return pack(to, text)
	}
	compressed := tightDictionary.Encode(compressedRoom[:], outline)
	to = slices.Grow(to, 1+binary.MaxVarintLen32+len(digits)+len(compressed))
	return append(append(binary.AppendUvarint(append(to, markTight), uint64(len(digits))), digits...), compressed...)
}

// unpackTight takes what follows the mark.
func unpackTight(packed []byte) ([]byte, error) {
	size, n := binary.Uvarint(packed)
	if n <= 0 || size > uint64(len(packed)-n) {
		return nil, errLength
	}
	digits, compressed := packed[n:][:size], packed[n:][size:]
	outline, err := decompress(tightDictionary, compressed)
	if err != nil {
		return nil, err
	}
	return joinDigits(outline, digits)
}
