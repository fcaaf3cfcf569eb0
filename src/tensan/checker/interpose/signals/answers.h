#pragma once

namespace tensan::checker {

// Has the process answer the launcher's requests (core/requests.h), and survive the SIGQUIT that
// asks for its stacks.
void answer_launcher();

}  // namespace tensan::checker
