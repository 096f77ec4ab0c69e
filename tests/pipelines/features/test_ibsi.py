"""The digital phantom of the Image Biomarker Standardisation Initiative (Zwanenburg et al., CC BY 4.0)."""

import csv

import pytest
import SimpleITK as sitk

from pipelines.features.presets import Preset
from tests.support.glands import made_up
from tests.support.needs import data
from tests.support.stock import our_radiomics


def tags(kind, pattern, pairs):
    return {
        f"original_{kind}_{name}": pattern.format(tag) for name, tag in (p.split("=") for p in pairs.split())
    }


TAGS = {
    **tags("shape", "morph_{}", """MeshVolume=volume VoxelVolume=vol_approx SurfaceArea=area_mesh
        SurfaceVolumeRatio=av Sphericity=sphericity Maximum3DDiameter=diam MajorAxisLength=pca_maj_axis
        MinorAxisLength=pca_min_axis LeastAxisLength=pca_least_axis Elongation=pca_elongation
        Flatness=pca_flatness"""),
    **tags("firstorder", "stat_{}", """Mean=mean Variance=var Skewness=skew Kurtosis=kurt Median=median
        Minimum=min 10Percentile=p10 90Percentile=p90 Maximum=max InterquartileRange=iqr Range=range
        MeanAbsoluteDeviation=mad RobustMeanAbsoluteDeviation=rmad Energy=energy RootMeanSquared=rms"""),
    **tags("firstorder", "ih_{}", "Entropy=entropy Uniformity=uniformity"),
    **tags("glcm", "cm_{}_3D_avg", """MaximumProbability=joint_max JointAverage=joint_avg SumSquares=joint_var
        JointEntropy=joint_entr DifferenceAverage=diff_avg DifferenceVariance=diff_var
        DifferenceEntropy=diff_entr SumAverage=sum_avg SumEntropy=sum_entr JointEnergy=energy
        Contrast=contrast Id=inv_diff Idn=inv_diff_norm Idm=inv_diff_mom Idmn=inv_diff_mom_norm
        InverseVariance=inv_var Correlation=corr Autocorrelation=auto_corr ClusterTendency=clust_tend
        ClusterShade=clust_shade ClusterProminence=clust_prom Imc1=info_corr1 Imc2=info_corr2"""),
    **tags("glrlm", "rlm_{}_3D_avg", """ShortRunEmphasis=sre LongRunEmphasis=lre LowGrayLevelRunEmphasis=lgre
        HighGrayLevelRunEmphasis=hgre ShortRunLowGrayLevelEmphasis=srlge ShortRunHighGrayLevelEmphasis=srhge
        LongRunLowGrayLevelEmphasis=lrlge LongRunHighGrayLevelEmphasis=lrhge GrayLevelNonUniformity=glnu
        GrayLevelNonUniformityNormalized=glnu_norm RunLengthNonUniformity=rlnu RunPercentage=r_perc
        RunLengthNonUniformityNormalized=rlnu_norm GrayLevelVariance=gl_var RunVariance=rl_var
        RunEntropy=rl_entr"""),
    **tags("glszm", "szm_{}_3D", """SmallAreaEmphasis=sze LargeAreaEmphasis=lze LowGrayLevelZoneEmphasis=lgze
        HighGrayLevelZoneEmphasis=hgze SmallAreaLowGrayLevelEmphasis=szlge
        SmallAreaHighGrayLevelEmphasis=szhge LargeAreaLowGrayLevelEmphasis=lzlge
        LargeAreaHighGrayLevelEmphasis=lzhge GrayLevelNonUniformity=glnu
        GrayLevelNonUniformityNormalized=glnu_norm SizeZoneNonUniformity=zsnu ZonePercentage=z_perc
        SizeZoneNonUniformityNormalized=zsnu_norm GrayLevelVariance=gl_var ZoneVariance=zs_var
        ZoneEntropy=zs_entr"""),
    **tags("gldm", "ngl_{}_3D", """SmallDependenceEmphasis=lde LargeDependenceEmphasis=hde
        LowGrayLevelEmphasis=lgce HighGrayLevelEmphasis=hgce SmallDependenceLowGrayLevelEmphasis=ldlge
        SmallDependenceHighGrayLevelEmphasis=ldhge LargeDependenceLowGrayLevelEmphasis=hdlge
        LargeDependenceHighGrayLevelEmphasis=hdhge GrayLevelNonUniformity=glnu DependenceNonUniformity=dcnu
        DependenceNonUniformityNormalized=dcnu_norm GrayLevelVariance=gl_var DependenceVariance=dc_var
        DependenceEntropy=dc_entr"""),
    **tags("ngtdm", "ngt_{}_3D", """Coarseness=coarseness Contrast=contrast Busyness=busyness
        Complexity=complexity Strength=strength"""),
}  # fmt: skip


def test_the_digital_phantom_is_within_tolerance():
    folder = data("ibsi/digital_phantom/nifti")
    image, mask = (sitk.ReadImage(folder / name) for name in ("image/phantom.nii.gz", "mask/mask.nii.gz"))
    phantom = made_up(
        sitk.GetArrayFromImage(image), sitk.GetArrayFromImage(mask) > 0, spacing_mm=image.GetSpacing()
    )
    values = dict(our_radiomics(*phantom, Preset(name="ibsi", setting={"binWidth": 1}), role="").values)
    values["original_firstorder_Kurtosis"] -= 3  # IBSI's is the excess kurtosis.
    voxels = phantom[1].mask.sum()
    for axis in ("Major", "Minor", "Least"):  # IBSI's covariance divides by n - 1, pyradiomics' by n.
        values[f"original_shape_{axis}AxisLength"] *= (voxels / (voxels - 1)) ** 0.5
    with data("ibsi/reference/digital_phantom.csv").open(encoding="utf-8-sig") as file:
        reference = {row["tag"]: row for row in csv.DictReader(file)}

    assert {name.split("_")[2] for name in values.keys() - TAGS.keys()} == {
        *("TotalEnergy", "MCC"),
        *(f"Maximum2DDiameter{plane}" for plane in ("Slice", "Row", "Column")),
    }
    for name, tag in TAGS.items():
        # The reference values have three significant digits.
        expected = pytest.approx(
            float(reference[tag]["reference value"]), abs=float(reference[tag]["tolerance"])
        )
        assert float(f"{values[name]:.3g}") == expected, name
