/* Reads NumPy's .npz format: a zip archive of .npy files, stored or deflated. */
#pragma once

#include "engine/files/bundle.h"

extern const struct bundle_format npz_format;
