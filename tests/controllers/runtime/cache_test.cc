#include "controllers/runtime/cache.h"

#include <random>

#include "controllers/runtime/context.h"
#include "tests/support/check.h"

namespace keelson::controllers {
namespace {

std::vector<std::string> cached_names(const std::vector<ObjectPtr>& objects) {
  std::vector<std::string> names;
  names.reserve(objects.size());
  for (const ObjectPtr& object : objects) names.push_back(object->metadata.uid);
  return names;
}

// It passes the point at which a clone stops reading through, and copies the rest.
TEST(CacheClone, answers_as_a_copy_would_and_leaves_the_original_alone) {
  const auto kind = std::make_shared<resource::KindInfo>();
  const Input input{};
  Cache original(kind, {}, {{0, &input}});
  Cache copy(kind, {}, {{0, &input}});
  std::mt19937_64 random(test::seed());
  Revision revision;
  const auto draw = [&] {
    Update update{.gone = random() % 3 == 0, .revision = revision = revision.next()};
    update.object.kind = kind;
    Metadata& metadata = update.object.metadata;
    metadata.ns = std::to_string(random() % 2);
    metadata.name = std::to_string(random() % 60);
    metadata.uid = std::to_string(revision.value);
    metadata.owners.push_back({.uid = std::to_string(random() % 3)});
    return update;
  };
  for (int count = 0; count < 200; ++count) {
    const Update update = draw();
    original.apply_written(update);
    copy.apply_written(update);
  }

  const std::vector<ObjectPtr> before = original.list();
  const std::unique_ptr<Cache> clone = original.clone();
  for (int count = 0; count < 200; ++count) {
    const Update update = draw();
    ASSERT_EQ(clone->apply_written(update).at(0).change.before == nullptr,
              copy.apply_written(update).at(0).change.before == nullptr);
    const Key key = draw().object.metadata.key();
    ASSERT_EQ(clone->get(key) == nullptr, copy.get(key) == nullptr);
    ASSERT_EQ(cached_names(clone->list(key.ns)), cached_names(copy.list(key.ns)));
    for (const size_t limit : {size_t{2}, SIZE_MAX}) {
      ASSERT_EQ(cached_names(test::must(clone->find(input, owner_index, "1", limit))),
                cached_names(test::must(copy.find(input, owner_index, "1", limit))));
    }
  }
  EXPECT_EQ(original.list(), before);
}

}  // namespace
}  // namespace keelson::controllers
