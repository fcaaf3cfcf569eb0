#include "tensan/report/checkout.h"

#include <algorithm>
#include <set>

#include "tensan/diag/error.h"
#include "tensan/diag/files/text_file.h"
#include "tensan/report/finding.h"
#include "tensan/report/read/pattern.h"

namespace tensan::reporting {
namespace {

namespace fs = std::filesystem;

// Whoever wrote a log chose its paths, and a report is passed around. So it quotes only source
// code, and only from inside the root.
bool is_source_code(const fs::path& path) {
  return is_any(path.extension().string(),
                {".c",   ".cc",  ".cpp", ".cxx", ".c++", ".C",  ".h",   ".hh", ".hpp", ".hxx",
                 ".inc", ".inl", ".ipp", ".tcc", ".def", ".cu", ".cuh", ".f",  ".F",   ".f90",
                 ".F90", ".m",   ".mm",  ".py",  ".pyx", ".rs", ".S",   ".go"});
}

// Where systems, package managers and builds keep other people's code.
bool is_home_of_dependencies(const std::string& prefix) {
  return starts_with_any(prefix, {"/usr/include/", "/usr/lib/", "/usr/local/include/",
                                  "/usr/local/lib/", "/nix/store/"}) ||
         has_any("/" + prefix, {"/include/c++/", "/_deps/", "/deps/", "/third_party/",
                                "/third-party/", "/3rdparty/", "/external/", "/extern/", "/vendor/",
                                "/subprojects/", "/.conan", "/vcpkg", "/site-packages/", "/.cargo/",
                                "/pkg/mod/", "/node_modules/", "/libsanitizer/", "/compiler-rt/"});
}

// Whether one matching file is too little to take this for a checkout. It is an unpacked release,
// such as zlib-1.3, or only the file's name matched and this looks like a part of something else.
bool suggests_dependency(std::string_view prefix, bool has_folder) {
  if (matches("%-$.$%", prefix)) return true;
  if (has_folder) return false;
  prefix.remove_suffix(1);
  return starts_with_any(prefix, {"/opt/", "/usr/"}) || has(prefix, "/include/") ||
         (prefix.rfind('/') > 0 && is_any(file_name(prefix), {"src", "source", "lib", "include"}));
}

template <class AnyFinding, class Visit>
void for_each_frame(AnyFinding& finding, const Visit& visit) {
  visit(finding.place);
  for (auto& stack : finding.stacks) std::ranges::for_each(stack.frames, visit);
}

std::string log_of(const Group& group) { return group.seen_in.empty() ? "" : group.seen_in[0].log; }

// Whether a function of this name must be spelled out in the file that defines it. A macro or the
// compiler makes up some names, and a very short one is in every file.
bool is_telling_name(std::string_view name) {
  constexpr size_t kShortestNameBytes = 3;
  return name.size() >= kShortestNameBytes && std::ranges::all_of(name, is_word_part) &&
         !name.starts_with('_') && !name.ends_with('_') && name != "TestBody";
}

bool has_word(std::string_view text, std::string_view word) {
  for (size_t place = 0; (place = text.find(word, place)) != text.npos; ++place) {
    const size_t end = place + word.size();
    if ((place == 0 || !is_word_part(text[place - 1])) &&
        (end == text.size() || !is_word_part(text[end]))) {
      return true;
    }
  }
  return false;
}

}  // namespace

Checkout::Checkout(fs::path root, const GroupList& groups) : root_(std::move(root)) {
  std::map<std::string, std::set<std::string_view>> files_by_log;
  for (const Group& group : groups) {
    Prefixes& prefixes = prefixes_by_log_[log_of(group)];
    std::set<std::string_view>& files = files_by_log[log_of(group)];
    for_each_frame(group.example, [&](const Frame& frame) {
      const bool is_new = files.insert(frame.file).second;
      const std::optional<Match>& match = match_of(frame);
      if (!match) return;
      const Fit fit = fit_of(frame, *match);
      Evidence& evidence = prefixes[match->prefix];
      evidence.is_confirmed = evidence.is_confirmed || fit == Fit::kConfirms;
      evidence.is_contradicted = evidence.is_contradicted || fit == Fit::kContradicts;
      evidence.has_folder = evidence.has_folder || has(match->relative, "/");
      if (is_new && fit != Fit::kContradicts) evidence.score += fit == Fit::kConfirms ? 3 : 1;
    });
  }
  // A dependency gives itself away by its other files, which the root does not have.
  for (auto& [log, prefixes] : prefixes_by_log_) {
    const std::set<std::string_view>& files = files_by_log[log];
    for (auto& [prefix, evidence] : prefixes) {
      if (prefix.empty()) continue;
      for (auto file = files.lower_bound(prefix); file != files.end() && file->starts_with(prefix);
           ++file) {
        if (!matches_[std::string(*file)] && !has(file->substr(prefix.size()), "/"))
          --evidence.score;
      }
      if (prefix == (root_ / "").string()) evidence = {.score = INT64_MAX, .is_confirmed = true};
    }
  }
}

// One program was built from one checkout: the likeliest of those that its frames suggest, and
// among equals the outermost, since a program calls its dependencies.
std::optional<std::string> Checkout::prefix_for(const Group& group) {
  const Prefixes& prefixes = prefixes_by_log_[log_of(group)];
  const auto score_of = [](const Prefixes::value_type& each) {
    const Evidence& evidence = each.second;
    return evidence.is_contradicted && !evidence.is_confirmed ? INT64_MIN : evidence.score;
  };
  const Prefixes::value_type* best = nullptr;
  const auto consider = [&](const Frame& frame) {
    const std::optional<Match>& match = match_of(frame);
    if (!match || match->prefix.empty()) return;
    const Prefixes::value_type& each = *prefixes.find(match->prefix);
    if (best == nullptr || score_of(each) > score_of(*best)) best = &each;
  };
  for (const Stack& stack : group.example.stacks)
    std::for_each(stack.frames.rbegin(), stack.frames.rend(), consider);
  consider(group.example.place);
  if (best == nullptr || score_of(*best) == INT64_MIN) return std::nullopt;
  if (best->second.is_confirmed) return best->first;
  if (best->second.score <= 1 && suggests_dependency(best->first, best->second.has_folder))
    return std::nullopt;
  // Without proof, it must be the likeliest in the whole log. Relative paths are likelier.
  const bool has_rival = std::ranges::any_of(prefixes, [&](const Prefixes::value_type& each) {
    return score_of(each) > score_of(*best) ||
           (each.first.empty() && score_of(each) == score_of(*best));
  });
  return has_rival ? std::nullopt : std::optional(best->first);
}

void Checkout::relocate(Group& group) {
  const std::optional<std::string> prefix = prefix_for(group);
  for_each_frame(group.example, [&](Frame& frame) {
    const std::optional<Match>& match = match_of(frame);
    if (!match) return;
    const bool is_ours = match->prefix.empty() ? fit_of(frame, *match) != Fit::kContradicts
                                               : match->prefix == prefix;
    if (!is_ours) return;
    if (frame.file != match->relative) relocated_.insert(match->relative);
    frame.file = match->relative;
  });
}

bool Checkout::contains(const Frame& frame) {
  const std::optional<Match>& match = match_of(frame);
  if (!match || match->relative != frame.file) return false;
  return relocated_.contains(frame.file) || fit_of(frame, *match) != Fit::kContradicts;
}

std::string_view Checkout::source_of(const Frame& frame) {
  return contains(frame) ? text_of(frame.file) : std::string_view();
}

const std::optional<Checkout::Match>& Checkout::match_of(const Frame& frame) {
  const auto [entry, is_new] = matches_.try_emplace(frame.file);
  if (is_new && !frame.file.empty() && !is_in_libc({.file = frame.file}) && !is_installed(frame))
    entry->second = find(frame.file);
  return entry->second;
}

// The longest end of the path that names a file under the root.
std::optional<Checkout::Match> Checkout::find(const std::string& path) const {
  const std::string normal = fs::path(path).lexically_normal();
  if (normal.find('\0') != normal.npos) return std::nullopt;
  std::error_code error;
  const auto inside_root = [&](const fs::path& candidate) -> std::optional<std::string> {
    const fs::path relative = fs::canonical(candidate, error).lexically_relative(root_);
    if (error || relative.empty() || *relative.begin() == ".." ||
        !fs::is_regular_file(candidate, error))
      return std::nullopt;
    return relative.string();
  };
  if (auto relative = inside_root(root_ / normal))
    return Match{normal.starts_with('/') ? (root_ / "").string() : "", *relative};
  for (std::string_view rest = after(normal, "/"); !rest.empty(); rest = after(rest, "/")) {
    const std::optional<std::string> relative = inside_root(root_ / rest);
    if (!relative) continue;
    std::string prefix = normal.substr(0, normal.size() - rest.size());
    if (is_home_of_dependencies(prefix)) return std::nullopt;
    // "../src/a.c" is relative to a build folder.
    if (prefix.starts_with('.') && prefix.find_first_not_of("./") == prefix.npos) prefix.clear();
    return Match{prefix, *relative};
  }
  return std::nullopt;
}

// Whether the project's file has the frame's line and function.
Checkout::Fit Checkout::fit_of(const Frame& frame, const Match& match) {
  const std::string_view name = base_name(frame.function);
  const auto [entry, is_new] = fits_.try_emplace(
      frame.file + ':' + std::to_string(frame.line) + ':' + std::string(name), Fit::kUnknown);
  Fit& fit = entry->second;
  if (!is_new) return fit;
  const std::string_view text = text_of(match.relative);
  if (text.empty()) return fit;
  if (frame.line > std::ranges::count(text, '\n') + 1) return fit = Fit::kContradicts;
  // The file that the log names may be on this machine too.
  if (std::error_code error;
      frame.file.starts_with('/') && fs::is_regular_file(frame.file, error) &&
      fs::file_size(frame.file, error) != fs::file_size(root_ / match.relative, error)) {
    return fit = Fit::kContradicts;
  }
  if (!is_telling_name(name) || !has(text, "(")) return fit;
  return fit = has_word(text, name) ? Fit::kConfirms : Fit::kContradicts;
}

// Valid until the next call.
std::string_view Checkout::text_of(const std::string& relative) {
  constexpr size_t kLargestFileBytes = size_t{8} << 20;
  if (const auto known = texts_.find(relative); known != texts_.end()) return known->second;
  if (text_bytes_ > kLargestFileBytes) {
    texts_.clear();
    text_bytes_ = 0;
  }
  std::string& text = texts_[relative];
  try {
    if (is_source_code(relative))
      text = internal::read_text_file(root_ / relative, kLargestFileBytes);
  } catch (const Error&) {
    return {};  // The finding stands without its lines.
  }
  text_bytes_ += text.size();
  return text;
}

}  // namespace tensan::reporting
