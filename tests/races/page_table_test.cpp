#include "tensan/engine/audit/page_table.h"

#include <algorithm>
#include <array>
#include <list>

#include "tensan/base/sys.h"
#include "tests/races/records.h"
#include "tests/support/pages.h"
#include "tests/support/seeds.h"

namespace tensan::internal {
namespace {

using enum Permission;

constinit size_t protect_calls = 0;

// Makes random changes to a PageTable, and to a model that has an entry for each page.
class PageModel {
 public:
  explicit PageModel(Random& random) : random_(random) {
    sys::set_injector([](const char* /*call*/) { return ++protect_calls, sys::Fault(); });
  }
  PageModel(const PageModel&) = delete;
  PageModel& operator=(const PageModel&) = delete;
  ~PageModel() { sys::set_injector(nullptr); }

  void step() {
    toggle_variable();
    const Pages before = pages_;
    protect_calls = 0;
    change_permissions();
    EXPECT_EQ(protect_calls, fewest_calls(before));
    for (size_t i = 0; i < kPages; ++i) {
      const std::span<std::byte> bytes = memory_.at(i);
      ASSERT_EQ(test::page_access(bytes.data()), "-rw"[size_t(pages_[i].permission)]) << i;
      ASSERT_EQ(table_.find(&bytes.front()), pages_[i].owner) << i;
      ASSERT_EQ(table_.find(&bytes.back()), pages_[i].owner) << i;
    }
  }

 private:
  static constexpr size_t kPages = 16;
  struct Page {
    VarAudit* owner = nullptr;
    Permission permission = kWrite;
  };
  using Pages = std::array<Page, kPages>;

  Permission any_permission() { return static_cast<Permission>(random_.below(3)); }

  void toggle_variable() {
    const size_t first = random_.below(kPages - 1);
    if (VarAudit* var = pages_[first].owner) {
      if (random_.below(3) != 0) return;
      table_.remove(*var);
      std::ranges::replace(pages_, var, Page(), &Page::owner);
      return;
    }
    const size_t count = pages_[first + 1].owner == nullptr ? 1 + random_.below(2) : 1;
    VarAudit& var = vars_.emplace_back();
    var.memory = memory_.at(first, count);
    var.owns_pages = true;
    var.async_readers = random_.below(6) == 0 ? 1 : 0;
    var.async_writers = random_.below(6) == 0 ? 1 : 0;
    table_.add(var);
    std::fill_n(&pages_[first], count, Page{&var, kWrite});
  }

  // The settings name removed variables too, which the table must ignore.
  void change_permissions() {
    std::vector<PageTable::Setting> settings;
    for (VarAudit& var : vars_) {
      if (random_.below(3) == 0) settings.push_back({&var, any_permission()});
    }
    const auto setting_for = [&](const VarAudit* var, Permission otherwise) {
      const auto found = std::ranges::find(settings, var, &PageTable::Setting::var);
      return found != settings.end() ? found->permission : otherwise;
    };
    const auto expect = [&](const auto& permission_of) {
      for (Page& page : pages_) {
        if (page.owner != nullptr) page.permission = permission_of(*page.owner, page.permission);
      }
    };

    if (const uint64_t choice = random_.below(4); choice == 0 && !settings.empty()) {
      settings = {settings[random_.below(settings.size())]};
      table_.open(*settings[0].var, settings[0].permission);
      expect([&](VarAudit& var, Permission old) { return std::max(old, setting_for(&var, old)); });
    } else if (choice == 1) {
      table_.limit(settings);
      expect([&](VarAudit& var, Permission old) { return std::min(old, setting_for(&var, old)); });
    } else if (choice == 2) {
      const bool is_all_open = std::ranges::count(pages_, kWrite, &Page::permission) == kPages;
      table_.open_all([&](VarAudit& var) { return setting_for(&var, kWrite); });
      if (!is_all_open)
        expect([&](VarAudit& var, Permission) { return setting_for(&var, kWrite); });
    } else {
      table_.allow_only(settings);
      expect([&](VarAudit& var, Permission old) {
        const bool stays_closed =
            old == kNone && std::ranges::count(settings, &var, &PageTable::Setting::var) == 0;
        return stays_closed ? kNone : std::max(setting_for(&var, kNone), async_permission(var));
      });
    }
  }

  // One call covers neighbours that change alike. One that closes pages may also cross variables
  // that are closed already.
  size_t fewest_calls(const Pages& before) const {
    size_t calls = 0;
    for (const Permission wanted : {kNone, kRead, kWrite}) {
      bool in_range = false;
      for (size_t i = 0; i < kPages; ++i) {
        const bool changes = pages_[i].permission == wanted && before[i].permission != wanted;
        if (changes && !in_range) ++calls;
        in_range = changes || (in_range && wanted == kNone && before[i].permission == kNone);
      }
    }
    return calls;
  }

  Random& random_;
  const TestPages memory_{kPages};
  std::list<VarAudit> vars_;
  Pages pages_;
  PageTable table_;
};

TEST(PageTable, ProtectsEachPageAsAskedWithTheFewestSystemCalls) {
  test::for_each_seed(20, [](Random& random) {
    PageModel model(random);
    for (int i = 0; i < 100 && !HasFailure(); ++i) model.step();
  });
}

TEST(PageTable, VisitsNoVariableWhenAllAreOpenAlready) {
  const TestPages memory(2);
  Records records;
  VarAudit& kept = *records.var("kept", memory.at(0), true)->audit;
  VarAudit& removed = *records.var("removed", memory.at(1), true)->audit;
  PageTable table;
  table.add(kept);
  table.add(removed);
  table.allow_only({});
  table.remove(removed);
  table.remove(removed);
  int visits = 0;
  for (int i = 0; i < 3; ++i) table.open_all([&](VarAudit&) { return ++visits, kWrite; });
  EXPECT_EQ(visits, 1);
}

}  // namespace
}  // namespace tensan::internal
