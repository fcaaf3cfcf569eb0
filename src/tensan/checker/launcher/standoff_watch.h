// Notices processes that wait for each other, and has them report it. standoff.h has the rules.
// Until it has found some, it only reads /proc.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <vector>

#include "tensan/checker/launcher/collector.h"
#include "tensan/checker/launcher/sleep_watch.h"
#include "tensan/checker/launcher/standoff.h"

namespace tensan::checker {

class StandoffWatch {
 public:
  // `run` knows which processes there are.
  StandoffWatch(Collector& collector, SleepWatch& run) : collector_(collector), run_(run) {}

  // Call it after each of SleepWatch's looks.
  void look();

 private:
  struct Watched {
    Blockage blockage;
    int looks = 0;  // For which `blockage` has stayed the same.
  };

  // How far a standoff has been followed up. It is judged again when it reaches a later stage.
  enum class Stage : uint8_t { kNew, kOld, kInIdleRun, kReported };

  // A standoff is known by its threads and their system calls.
  using Identity = std::vector<std::pair<pid_t, long>>;

  std::vector<Standoff> find_among(const std::vector<pid_t>& wakers) const;
  Identity identity_of(const Standoff& standoff) const;
  Stage stage_of(const Standoff& standoff);
  bool ask(const BlockedProcess& member, Request request);
  bool follow_up(const Standoff& standoff, bool is_run_idle);

  Collector& collector_;
  SleepWatch& run_;
  std::map<pid_t, Watched> blocked_;
  std::map<Identity, Stage> judged_;
  int looks_since_search_ = 0;
};

}  // namespace tensan::checker
