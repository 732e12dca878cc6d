#!/usr/bin/env bash
# Validates variants of ./features, built from features.cu. Usage: verdicts.sh BACKEND [JOBS]
set -u
backend=$1
jobs=${2:-2}
count=0
: >wrong

check() {
  local report
  printf '#!/bin/sh\nexec ./features %s 0\n' "$1" >"$count-baseline"
  printf '#!/bin/sh\nexec ./features %s %s\n' "$1" "$2" >"$count-candidate"
  chmod +x "$count-baseline" "$count-candidate"
  report=$(cuda-bench validate --backend "$backend" --baseline "$count-baseline" \
    --candidate "$count-candidate" "${@:4}" 2>&1)
  if ! grep -qE -- "^verdict: +$3" <<<"${report//$'\n'/ }"; then
    printf '%s %s: expected %s, but got:\n%s\n' "$1" "$2" "$3" "$report" >>wrong
  fi
}

# judge CASE VARIANT PATTERN [FLAGS...]: the report, on one line, must match the pattern.
judge() {
  ((count++ < jobs)) || wait -n
  check "$@" &
}

judge plain 1 'match .*on random inputs'
judge plain 2 match
judge plain 3 'mismatch .*232 of 1000 .*first: \[768\] is 0, not 570.*worst: \[999\]'
judge plain 4 'mismatch \(on random inputs'
judge plain 4 match --no-random
judge plain 5 'mismatch \(on random inputs'
judge plain 6 'mismatch .*\[17\] is nan' --tolerance 1e30
judge plain 7 'mismatch .*buffer 3 \(argument 1 of poke\)'
judge plain 7 match --compare outputs
judge plain 8 '(mismatch .*8 bytes past the end of buffer 2|failed .*faulted)'
judge plain 9 'failed \(the candidate faulted'
judge plain 11 mismatch --level reorder
judge plain 11 'match .*error: +at most 1.0e-03' --tolerance 0.002
judge pointers 0 match
judge pointers 1 'mismatch .*\[199\]'
judge variables 0 match
judge variables 1 'mismatch .*variable total'
judge streams 1 match
judge streams 2 'mismatch \(when its streams run in another order'
judge sums 1 mismatch
judge sums 1 match --level reorder
judge sums 2 'mismatch \(on random' --level reorder
judge integers 1 mismatch --tolerance 0.1
judge seeded 0 'match .*inputs change from run to run'
judge seeded 1 'mismatch .*\[999\]'
judge seeded-argument 0 'inconclusive .*does not agree with itself'
judge racy 0 'inconclusive \(the baseline races.* of 128 bytes'
judge managed 0 match
judge managed 1 'mismatch .*\[999\]'
judge pitched 0 match
judge pitched 1 'mismatch .*\[573\]'
judge printing 0 match
judge printing 1 'mismatch .*print other lines'
judge nan 0 'inconclusive .*NaN'
judge partly-nan 0 'inconclusive .buffer 2 .* is NaN or infinite on every input'
judge overwritten 1 'inconclusive .*nothing that a kernel writes was compared'
for variant in 1 2 3 4 5 6; do
  judge waits $variant 'mismatch \(when its streams run in another order'
done
judge waits 7 match
judge waits 8 match
judge waits 9 'mismatch .*buffer 2 .* is freed while a stream may still use it'
judge host-waits 0 'match .*what the host prints'
judge host-waits 1 'mismatch .*changes page-locked memory that a copy may still be reading'
judge host-waits 2 "mismatch .*has not waited for.*'copied -?nan'"
judge host-waits 3 "mismatch .*has not waited for.*'shared 0'"
judge sharing 1 match
judge sharing 2 "mismatch .*has not waited for.*'managed 2 and 0'"
judge sharing 3 "mismatch .*has not waited for.*'mapped 0'"
judge sharing 4 'mismatch .*leaves undefined.*direction names the host'
judge counters 1 'mismatch .(when its blocks and warps run in reverse|.*differs)'
judge counters 2 match
judge prefetches 1 match
judge prefetches 2 'inconclusive .*out-of-bounds global load of 4 bytes at offset 640 of an allocation of 640'
judge prefetches 3 match
judge prefetches 4 '(mismatch|inconclusive .*before the wait for the asynchronous copy)'
judge lists 1 'match .*in any order' --level reorder
judge lists 1 '(mismatch|inconclusive)'
judge lists 2 mismatch --level reorder
judge lists 3 mismatch --level reorder
judge paired-lists 1 '(mismatch|inconclusive)' --level reorder
judge unread 1 'match .*results that the program overwrites'
judge unread 2 'inconclusive .*overwrites unread: .* 1 of 1000 elements differs'
judge unread 3 'inconclusive .*overwrites unread: .* 1000 of 1000'
judge partly-racy 1 'match .*the unchanged everyWarp may race'
judge partly-racy 2 'mismatch .*1 of 64 elements differs in buffer 2'
judge partly-racy 3 'mismatch .*32 of 32 elements differ'
judge partly-racy 4 'inconclusive .the baseline races'
judge large 1 'match .*compared by their digests' --max-size 1MB
judge large 2 'mismatch .*first: \[49999\]' --max-size 1MB
judge large 3 mismatch --max-size 1MB
judge large 3 'match .*within the tolerance' --max-size 1MB --level reorder
judge repeated 1 'match .*replays left out 26 of 42 launches'
judge repeated 2 mismatch
judge dependent 1 match
judge dependent 2 'inconclusive .follow is a dependent launch, and may use buffer 2 .* while scale'
judge answers 1 'match .*what the host prints and writes, but for'
judge answers 2 "mismatch .the candidate prints 'second moment"
judge answers 2 match --ignore-output '^second'
judge answers 3 'mismatch .the candidate writes to answer.txt'
judge answers 4 'mismatch .the candidate writes other data to answer.bin'
judge answers 5 "mismatch .*'something went wrong', which the baseline does not"
judge answers 6 'match .*within the tolerance' --level reorder
judge answers 7 "inconclusive .the candidate prints 'simulated time: 12 ms'"
judge two-phases 0 'match .*--until-freed ended the program' --until-freed
judge two-phases 1 'mismatch .*copy 2 to the host' --until-freed
judge graph 0 'inconclusive .*([Gg]raph|Capture)'
wait
# Alone, as a kernel that spins slows every other process on its GPU.
judge plain 10 'failed \(the candidate timed out' --timeout 4
wait
cat wrong
[[ ! -s wrong ]]
