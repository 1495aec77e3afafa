if ! command -v sluice >/dev/null; then
  echo 'sluice is not on PATH. Put it on the runner or in the image, or install it from a source or a url.' >&2
  exit 1
fi
