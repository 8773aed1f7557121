/* Reads the safetensors format: the length of a JSON header, that header, and the tensors' bytes.
 */
#pragma once

#include "engine/files/bundle.h"

extern const struct bundle_format safetensors_format;
