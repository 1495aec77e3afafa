sluice_bin=$(mktemp -d "${RUNNER_TEMP:-${TMPDIR:-/tmp}}/sluice.XXXXXX")
curl -fsSL --globoff --retry 3 -o "$sluice_bin/download" --url "$sluice_url"
sluice_sum=$({ sha256sum 2>/dev/null || shasum -a 256; } <"$sluice_bin/download" | cut -c 1-64)
if [ "$sluice_sum" != "$sluice_sha256" ]; then
  echo "The download of sluice has the checksum $sluice_sum, not $sluice_sha256." >&2
  exit 1
fi
if sluice_files=$(tar -tzf "$sluice_bin/download" 2>/dev/null); then
  tar -xzOf "$sluice_bin/download" -- "$(echo "$sluice_files" | grep '/sluice$' || echo sluice)" >"$sluice_bin/sluice"
else
  mv "$sluice_bin/download" "$sluice_bin/sluice"
fi
chmod +x "$sluice_bin/sluice"
