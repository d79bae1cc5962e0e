"""The images by which a station will tell that another version of fluxglow still finds the same."""

import hashlib

from fluxglow.acceptance.recipe import Recipe
from fluxglow.artifacts.qualification import GoldenImage
from fluxglow.imaging.decode import read_image_bytes
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow_training.datasets.samples import Dataset

# Each costs a station one inspection after an upgrade, and a copy of the file.
WANTED = {"fail": 4, "review": 1, "pass": 1}
MOST_TRIED = 24
MOST_INDICATIONS = 20  # in one image, so that the record stays small


def golden_images(
    pipeline: InspectionPipeline, recipe: Recipe, dataset: Dataset
) -> list[tuple[GoldenImage, bytes]]:
    """Of each verdict, from images that are spread evenly through the trial's data."""
    samples, wanted, chosen = dataset.samples, WANTED.copy(), []
    for index in sorted({len(samples) * step // MOST_TRIED for step in range(MOST_TRIED)}):
        path, view = samples[index].image, getattr(samples[index], "view", 1)
        data = read_image_bytes(path)
        finding = pipeline.inspect(data, path.name, recipe, view)
        if wanted[finding.verdict] and len(finding.indications) <= MOST_INDICATIONS:
            wanted[finding.verdict] -= 1
            image = GoldenImage(
                sha256=hashlib.sha256(data).hexdigest(),
                suffix=path.suffix.lower(),
                view=view,
                indications=[found.model_copy(update={"outline_px": []}) for found in finding.indications],
                passed=finding.verdict == "pass",
            )
            chosen.append((image, data))
    return chosen
