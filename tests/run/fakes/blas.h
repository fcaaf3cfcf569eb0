// The routines of a fake BLAS or LAPACK. They compute nothing, and do what the program has put in
// `script`. Arguments are counted from 1, without real numbers that are passed by value, and
// position 0 stands for none.
#pragma once

struct Script {
  struct {
    int position, index;
  } touch;  // Overwrites this element of an array of 4-byte words.
  struct {
    int position, value;
  } stores[2];         // Sets these integer results.
  int blamed;          // Calls the error handler with this position, if the library has one.
  void (*then)(void);  // Calls this before it returns.
  int result;
};
struct Script script;  // The program's definition overrides the libraries'.

// Is added to every result, to tell libraries apart.
#ifndef MARK
#define MARK 0
#endif

#ifdef HANDLER
void HANDLER();
#endif

static inline long follow_script(int** arguments) {
  if (script.touch.position) arguments[script.touch.position][script.touch.index] = 1;
  for (int i = 0; i < 2 && script.stores[i].position; ++i)
    *arguments[script.stores[i].position] = script.stores[i].value;
#ifdef HANDLER
  if (script.blamed) HANDLER("FAKE", &script.blamed, 4L);
#endif
  if (script.then) script.then();
  return script.result + MARK;
}

// No routine in the tests has more arguments.
#define SEVEN(x) x##1, x##2, x##3, x##4, x##5, x##6, x##7
#define ROUTINE(name)                                                \
  long name(SEVEN(int* a), SEVEN(int* b), SEVEN(int* c)) {           \
    return follow_script((int*[]){0, SEVEN(a), SEVEN(b), SEVEN(c)}); \
  }
