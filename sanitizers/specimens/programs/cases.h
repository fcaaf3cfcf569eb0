// For a program with several specimens, each chosen by its argument.
#pragma once

#include <stdlib.h>
#include <string.h>

static int fixed;
static const char* chosen_case;

#define CASE(name) if (strcmp(chosen_case, #name) == 0)

static inline void begin(int argc, char** argv) {
  fixed = getenv("FIXED") != NULL;
  chosen_case = argc > 1 ? argv[1] : "";
}

// Keeps a block from counting as a leak.
static inline void* keep(void* block) {
  static void* volatile kept[64];
  static int count;
  return kept[count++] = block;
}
