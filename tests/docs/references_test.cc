// What the pages point at is there.
#include <gtest/gtest.h>
#include <re2/re2.h>

#include "tests/support/scratch.h"

namespace keelson::test {
namespace {

namespace fs = std::filesystem;

std::vector<std::pair<std::string, std::string>> matches(const std::string& text,
                                                         const RE2& two_groups) {
  std::vector<std::pair<std::string, std::string>> found;
  re2::StringPiece rest(text);
  for (std::string one, other; RE2::FindAndConsume(&rest, two_groups, &one, &other);) {
    found.emplace_back(one, other);
  }
  return found;
}

bool has_heading(const fs::path& page, const std::string& anchor) {
  for (auto [level, title] : matches(read_file(page), "(?m)^(#+) (.*)$")) {
    RE2::GlobalReplace(&title, "[^-\\w ]", "");
    RE2::GlobalReplace(&title, " ", "-");
    if (RE2::FullMatch(title, "(?i)" + RE2::QuoteMeta(anchor))) return true;
  }
  return false;
}

TEST(Docs, every_link_leads_to_a_file_and_a_heading) {
  std::vector<fs::path> pages = {source_dir() / "README.md", source_dir() / "CHANGELOG.md",
                                 source_dir() / "CONTRIBUTING.md"};
  for (const auto& entry : fs::directory_iterator(source_dir() / "docs")) {
    if (entry.path().extension() == ".md") pages.push_back(entry);
  }
  for (const fs::path& page : pages) {
    for (const auto& [file, anchor] : matches(read_file(page), R"(\]\(([-./\w]*)#?([-\w]*)\))")) {
      const fs::path target = file.empty() ? page : page.parent_path() / file;
      EXPECT_TRUE(fs::exists(target) && (anchor.empty() || has_heading(target, anchor)))
          << page << " links to " << file << "#" << anchor;
    }
  }
}

TEST(Docs, every_guarantee_names_a_test_that_exists) {
  const auto named = matches(read_file(source_dir() / "docs/guarantees.md"),
                             R"(\[`(\w+)`\]\(\.\./(tests/[^)]*)\))");
  EXPECT_GT(named.size(), 20);
  for (const auto& [test, file] : named) {
    EXPECT_TRUE(RE2::PartialMatch(read_file(source_dir() / file), ",\\s+" + test + "\\)"))
        << test << " in " << file;
  }
}

}  // namespace
}  // namespace keelson::test
