"""The model variables that each ``var-set`` of an EVV configuration stands for, as of evv4esm 0.6.2."""

_EAM = """
ADRAIN ADSNOW AEROD_v ANRAIN ANSNOW AODDUST1 AODDUST3 AODVIS AQRAIN AQSNOW AREI AREL AWNC AWNI bc_a1_2
bc_a1_SRF BURDEN1 BURDEN2 BURDEN3 BURDENBC BURDENDUST BURDENPOM BURDENSEASALT BURDENSO4 BURDENSOA CCN3
CDNUMC CLDHGH CLDICE CLDLIQ CLDLOW CLDMED CLDTOT CLOUD DCQ DMS_SRF dst_a1_2 dst_a1_SRF dst_a3_2 dst_a3_SRF
DTCOND DTV EMISCLD FICE FLDS FLNS FLNSC FLNT FLNTC FLUT FLUTC FREQI FREQL FREQR FREQS FSDS FSDSC FSNS FSNSC
FSNT FSNTC FSNTOA FSNTOAC FSUTOA H2O2_SRF H2SO4_SRF ICIMR ICWMR IWC LHFLX LIQCLDF LWCF ncl_a1_2 ncl_a1_SRF
ncl_a2_2 ncl_a2_SRF ncl_a3_2 ncl_a3_SRF num_a1_SRF num_a2_SRF num_a3_SRF NUMICE NUMLIQ OMEGA OMEGAT PBLH
pom_a1_2 pom_a1_SRF PRECC PRECL PRECSC PRECSL PS PSL Q QFLX QREFHT QRL QRS RELHUM SHFLX SNOWHICE SNOWHLND
SO2_SRF so4_a1_2 so4_a1_SRF so4_a2_2 so4_a2_SRF so4_a3_2 so4_a3_SRF soa_a1_2 soa_a1_SRF soa_a2_2 soa_a2_SRF
SOAG_SRF SWCF T TAUGWX TAUGWY TAUX TAUY TGCLDCWP TGCLDIWP TGCLDLWP TMQ TREFHT TS TSMN TSMX U U10 UU V Vbc_a1
VD01 Vdst_a1 Vdst_a3 Vncl_a1 Vncl_a2 Vncl_a3 Vpom_a1 VQ Vso4_a1 Vso4_a2 Vso4_a3 Vsoa_a1 Vsoa_a2 VT VU VV
WGUSTD WSUB Z3
"""
_EAMXX = """
cldfrac_ice_for_analysis cldfrac_liq cldfrac_tot_for_analysis cosp_sunlit IceWaterPath isccp_cldtot
isccp_ctptau landfrac LiqWaterPath LongwaveCloudForcing LW_clrsky_flux_dn_at_model_bot
LW_clrsky_flux_up_at_model_top LW_flux_dn_at_model_bot LW_flux_up_at_model_bot LW_flux_up_at_model_top
MeridionalVapFlux misr_cthtau modis_ctptau nc ni nr ocnfrac omega omega_at_500hPa omega_at_700hPa
omega_at_850hPa p_mid PotentialTemperature_at_1000hPa PotentialTemperature_at_2m_above_surface
PotentialTemperature_at_700hPa PotentialTemperature_at_850hPa precip_ice_surf_mass_flux
precip_liq_surf_mass_flux ps qc qi qm qr qv qv_2m RainWaterPath RelativeHumidity RelativeHumidity_at_1000hPa
RelativeHumidity_at_2m_above_surface RelativeHumidity_at_700hPa SeaLevelPressure ShortwaveCloudForcing
surf_evap surf_radiative_T surf_sens_flux surface_upward_latent_heat_flux SW_clrsky_flux_dn_at_model_bot
SW_clrsky_flux_dn_at_model_top SW_clrsky_flux_up_at_model_bot SW_clrsky_flux_up_at_model_top
SW_flux_dn_at_model_bot SW_flux_dn_at_model_top SW_flux_up_at_model_bot SW_flux_up_at_model_top T_2m T_mid
T_mid_at_700hPa T_mid_at_850hPa tke U U_at_10m_above_surface V V_at_10m_above_surface VapWaterPath
wind_speed_10m z_mid z_mid_at_1000hPa z_mid_at_700hPa ZonalVapFlux
"""
_OCEAN = "ssh velocityZonal velocityMeridional activeTracers_temperature activeTracers_salinity"
_SEA_ICE = "uVelocityGeo vVelocityGeo iceAreaCell iceVolumeCell"

# By EVV module, then by name.
VARIABLE_SETS = {
    "ks": {"default": _EAM.split(), "scream": _EAMXX.split()},
    "kso": {"default": _OCEAN.split(), "seaice": _SEA_ICE.split()},
}
