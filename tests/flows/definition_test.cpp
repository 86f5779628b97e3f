#include "src/io/safetensors.hpp"
#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

Flow with_layer(const std::string& layer) {
    return Flow::from_json(R"({"type": "Flow", "features": 3, "transform": [{"type": "lu"}, )" +
                           layer + "]}");
}

TEST(Definitions, AreSavedWithEveryDefault) {
    const Flow flow = Flow::from_json(R"({"type": "nsf", "features": 2, "passes": null})");
    EXPECT_EQ(
        flow.definition(),
        R"({"activation":"relu","bias":true,"bins":8,"bound":5.0,"context":0,"end_slopes":false,"features":2,"hidden_features":[64,64],)"
        R"("normalize":false,"passes":2,"randperm":false,"residual":false,"slope":0.001,"transforms":3,"type":"NSF"})");
    EXPECT_EQ(Flow::from_json(flow.definition()).definition(), flow.definition());
}

TEST(Definitions, MayHaveAByteOrderMarkCommentsAndBooleanMasks) {
    EXPECT_EQ(
        Flow::from_json("\xEF\xBB\xBF// a flow\n{\"type\": \"MAF\", /* two */ \"features\": 2}\r\n")
            .features(),
        2);
    EXPECT_EQ(with_layer(R"({"type": "coupling", "mask": [true, false, true]})").definition(),
              with_layer(R"({"type": "COUPLING", "mask": [1, 0, 1]})").definition());
}

TEST(Definitions, GiveTheSameWeightsForTheSameSeed) {
    const auto weights = [](std::uint64_t seed) {
        return Flow::from_json(R"({"type": "NSF", "features": 4})", {.seed = seed}).parameters();
    };
    EXPECT_TRUE(same_bits(weights(1), weights(1)));
    EXPECT_FALSE(same_bits(weights(1), weights(2)));
}

TEST(Definitions, SayWhatIsWrongAndWhere) {
    const std::vector<std::pair<std::string, std::string>> layers{
        {R"({"type": "coupling", "univariate": {"type": "rqs", "bin": 4}})",
         R"(/transform/1/univariate: unknown key "bin"; did you mean "bins"?)"},
        {R"({"type": "coupling", "hidden": [4]})", R"(did you mean "hidden_features"?)"},
        {R"({"type": "copling"})",
         R"(/transform/1/type: unknown type "copling"; did you mean "coupling"?)"},
        {R"({"type": "coupling", "mask": [1, 0]})", "/transform/1/mask: must be a list of 3"},
        {R"({"type": "coupling", "mask": [1, 1, 1]})", "both zeros and ones"},
        {R"({"type": "coupling", "hidden_features": [4, 0.5]})",
         "/transform/1/hidden_features/1: must be a whole number"},
        {R"({"type": "elementwise", "univariate": {"type": "rqs", "bins": 257}})",
         "from 1 to 256, not 257"},
        {R"({"type": "autoregressive", "normalize": true})", "an autoregressive layer cannot"},
        {R"({"type": "autoregressive", "adjacency": [[1, 1, 0], [1, 1, 0], [0, 0, 1]]})",
         "depend on itself"},
        {R"({"type": "autoregressive", "adjacency": [[0, 0, 0], [1, 1, 0], [0, 0, 1]]})",
         "diagonal"},
        {R"({"type": "permutation", "order": [0, 0, 1]})", "each of 0 to 2 once"},
        {R"({"type": "affine", "scale": [1, 0, 1]})", "must not be 0"},
        {R"({"type": "inverse"})", R"(the key "of" is missing)"},
        {R"({"type": "lu", "type": "lu"})", "appears twice"},
        {R"({"type": "lu",})", "line 1, column"},
        {"4", "/transform/1: must be an object"}};
    for (const auto& entry : layers)
        EXPECT_ERROR(DefinitionError, with_layer(entry.first), entry.second) << entry.first;
    EXPECT_ERROR(DefinitionError, Flow::from_json(R"({"type": "NSF", "feature": 3})"),
                 R"(did you mean "features"?)");
    EXPECT_ERROR(
        DefinitionError,
        Flow::from_json(
            R"({"type": "Flow", "features": 1, "transform": [], "base": {"type": "uniform", "upper": 0}})"),
        "upper must be above lower");
}

TEST(Definitions, PastALimitAreRefusedBeforeAnythingIsBuilt) {
    EXPECT_ERROR(DefinitionError, Flow::from_json(R"({"type": "NSF", "features": 1e12})"),
                 "from 1 to 8192");
    EXPECT_ERROR(
        DefinitionError,
        Flow::from_json(R"({"type": "NSF", "features": 4, "hidden_features": [60000, 60000]})"),
        "limit is 268435456");
    EXPECT_ERROR(DefinitionError, Flow::from_json(std::string(1'000'000, '[')),
                 "nested more than 32");
}

class ZukoWeights : public ::testing::Test {
protected:
    Flow load() {
        io::write_safetensors(scratch / "weights.safetensors", archive);
        return Flow::load(case_path("coupling_rqs", ".json"), scratch / "weights.safetensors");
    }

    Scratch scratch;
    io::Archive archive = io::read_safetensors(case_path("coupling_rqs", ".weights.safetensors"));
};

TEST_F(ZukoWeights, NameAMissingTensor) {
    archive.tensors.erase("transform.transforms.2.hyper.4.bias");
    EXPECT_ERROR(
        DefinitionError, load(),
        R"(weights.safetensors: the tensor "transform.transforms.2.hyper.4.bias" of shape (87) is missing)");
}

TEST_F(ZukoWeights, NameAnExtraTensor) {
    archive.tensors["extra"] = {{1}, {0}};
    EXPECT_ERROR(DefinitionError, load(), R"("extra" has no place)");
}

TEST_F(ZukoWeights, NameAMisshapedTensor) {
    archive.tensors["transform.transforms.1.LU"].shape = {4, 9};
    EXPECT_ERROR(DefinitionError, load(), "has the shape (4, 9), but the definition needs (6, 6)");
}

TEST_F(ZukoWeights, RefuseASingularLuAndNaN) {
    archive.tensors["transform.transforms.1.LU"].values[7] = 0;
    EXPECT_ERROR(DefinitionError, load(), "position 1 of its diagonal");
    archive.tensors["transform.transforms.1.LU"].values[7] = not_a_number;
    EXPECT_ERROR(DefinitionError, load(), "NaN");
}

TEST_F(ZukoWeights, MayNameUnconditionalTensorsByPosition) {
    const Tensor expected = load().parameters();
    for (const auto& [name, alias] :
         {std::pair{"transform.transforms.1.LU", "transform.transforms.1._0"},
          {"transform.transforms.3.order", "transform.transforms.3._0"},
          {"base.scale", "base._1"}}) {
        archive.tensors[alias] = archive.tensors.extract(name).mapped();
    }
    EXPECT_TRUE(same_bits(load().parameters(), expected));
}

TEST_F(ZukoWeights, AloneAreNotAModel) {
    EXPECT_ERROR(DefinitionError, Flow::load(case_path("maf", ".weights.safetensors")),
                 "no definition");
}

TEST(ModelFiles, FromANewerFormatAreRefusedByName) {
    const Scratch scratch;
    io::write_safetensors(scratch / "new.safetensors",
                          {{}, {{"flowgpu", R"({"format": 3, "definition": {}})"}}});
    EXPECT_ERROR(DefinitionError, Flow::load(scratch / "new.safetensors"), "format version 3");
}

TEST(ModelFiles, CutShortAnywhereAreRefused) {
    const Scratch scratch;
    load_case("spline_rotation_spline").save(scratch / "whole.safetensors");
    const std::string bytes = read_file(scratch / "whole.safetensors");
    for (std::size_t size = 0; size < bytes.size(); size += 37) {
        EXPECT_ERROR(FileError, Flow::load(scratch.write("cut.safetensors", bytes.substr(0, size))),
                     "truncated")
            << size;
    }
}

}  // namespace
}  // namespace flowgpu::testing
