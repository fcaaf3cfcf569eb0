#pragma once

#ifdef __cplusplus
extern "C" {
#endif

// 2 * x, unless WITH_FAULT is in the environment and the three bytes of `key` are the ones that the
// libraries look for, one each.
float scale(float x, const unsigned char* key);

float in_shared(const unsigned char* key);
float in_objects(const unsigned char* key);
float in_later(float x);

#ifdef __cplusplus
}
#endif
