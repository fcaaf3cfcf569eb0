// Corrects what the loader has bound, before a new module runs any code of its own.
#pragma once

namespace tensan::checker {

// Does so for the modules that have been loaded since the last call. The caller holds the loader's
// lock, or the process is starting.
void prepare_loaded_modules();

// Call it when a module has been unloaded.
void forget_prepared_modules();

}  // namespace tensan::checker
