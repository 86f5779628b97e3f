// Runs the fuzz targets on the inputs that once broke them, and on seeded damage to good files.

#include <random>

#include "tests/fuzz/targets.hpp"
#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

class Fuzz : public ::testing::TestWithParam<fuzz::Target> {};

INSTANTIATE_TEST_SUITE_P(Replay, Fuzz, ::testing::ValuesIn(fuzz::targets),
                         [](const auto& test) { return test.param.name; });

TEST_P(Fuzz, KeptInputsAreReadOrRefused) {
    std::mt19937 random(1);
    int files = 0;
    for (const auto& entry :
         std::filesystem::directory_iterator(source_path("tests/fuzz/inputs") / GetParam().name)) {
        ++files;
        const std::string bytes = read_file(entry.path());
        EXPECT_NO_THROW(GetParam().run(bytes)) << entry.path();
        for (int round = 0; round < 20; ++round) {
            std::string damaged =
                bytes.substr(0, round % 4 == 0 ? random() % bytes.size() + 1 : bytes.size());
            damaged[random() % damaged.size()] = bytes[random() % bytes.size()];
            EXPECT_NO_THROW(GetParam().run(damaged)) << entry.path() << ", round " << round;
        }
    }
    EXPECT_GT(files, 0);
}

}  // namespace
}  // namespace flowgpu::testing
