#pragma once

// Each specimen defines this. It runs the code with its fault, or else the corrected twin.
void run_specimen(bool faulty);

// Hides a value from the optimiser, which could otherwise remove a fault or fold it away.
template <class T>
T opaque(T value) {
  const volatile T copy = value;
  return copy;
}
